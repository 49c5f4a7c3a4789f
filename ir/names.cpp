#include "ir/names.h"

#include <algorithm>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/schema/op_def.h"

namespace milane::ir {
namespace {

bool continuesIdentifier(char c) { return llvm::isAlnum(c) || c == '_'; }

std::string nameFromUse(const Value& constant) {
  if (constant.isUnused()) return "const";
  const Operand& use = constant.uses().front();
  if (use.user().resultCount() == 0) return "const";
  return use.user().result()->name + "_" + use.param;
}

class Namer {
 public:
  explicit Namer(Function& function) : function_(function), body_(function.body) {}

  void run() {
    for (Value& input : body_.params()) keep(input);
    for (Operand& output : body_.outputs()) nameOutput(output);
    // Existing names come first, so that a new value never displaces an old one.
    forEachValue([&](Value& value) {
      if (!value.name.empty() && !isReservedName(value.name) && isIdentifier(value.name))
        keep(value);
    });
    forEachValue([&](Value& value) {
      const Operation* op = value.producer();
      if (settled_.contains(&value) || (op && op->isInline)) return;
      value.name = pool_.fresh(!value.name.empty() ? value.name : op ? op->name() : "arg");
    });
    body_.walk([&](Operation& op) {
      if (!op.isInline || !deservesStatement(*op.result())) return;
      op.isInline = false;
      op.result()->name = pool_.fresh(nameFromUse(*op.result()));
    });
  }

 private:
  void keep(Value& value) {
    if (!settled_.contains(&value) && pool_.claim(value.name)) settled_.insert(&value);
  }

  void nameOutput(Operand& output) {
    Value* value = output.value();
    if (const auto same = outputs_.find(output.param); same != outputs_.end()) {
      return output.set(same->second);
    }
    if (settled_.contains(value) && value->name != output.param) {
      auto copy = std::make_unique<Operation>("identity", function_.opset, value->location);
      copy->addOperand("x", value);
      value = copy->addResult({}, value->type, value->location);
      body_.append(std::move(copy));
      output.set(value);
    }
    if (value->producer()) value->producer()->isInline = false;
    value->name = output.param;
    keep(*value);
    outputs_[output.param] = value;
  }

  void forEachValue(llvm::function_ref<void(Value&)> visit) {
    body_.walk([&](Operation& op) {
      for (Value& result : op.results()) visit(result);
      for (Block& block : op.blocks()) {
        for (Value& param : block.params()) visit(param);
      }
    });
  }

  Function& function_;
  Block& body_;
  NamePool pool_;
  llvm::DenseSet<const Value*> settled_;
  llvm::StringMap<Value*> outputs_;
};

}  // namespace

bool isReservedName(std::string_view name) {
  // The list that coremltools renames before Apple's compiler sees a program.
  static constexpr std::string_view keywords[] = {
      "any",    "bf16",   "bool",  "dict",  "false",  "fp16",   "fp32",    "fp64",
      "func",   "int16",  "int32", "int64", "int8",   "list",   "program", "state",
      "string", "tensor", "true",  "tuple", "uint16", "uint32", "uint64",  "uint8"};
  return std::ranges::binary_search(keywords, name);
}

bool isIdentifier(std::string_view name) {
  return !name.empty() && !llvm::isDigit(name[0]) && std::ranges::all_of(name, continuesIdentifier);
}

std::string NamePool::fresh(std::string_view wish) {
  std::string base(wish);
  std::ranges::replace_if(base, std::not_fn(continuesIdentifier), '_');
  if (!isIdentifier(base)) base.insert(0, "_");
  if (claim(base) && !isReservedName(base)) return base;
  while (true) {
    std::string name = fmt::format("{}_{}", base, ++suffixes_[base]);
    if (claim(name)) return name;
  }
}

bool deservesStatement(const Value& constant) {
  bool deserves = elementCount(constant.shape()) > longestInline;
  for (const Operand& use : constant.uses()) {
    if (use.user().isTerminator()) return true;
    // Apple writes compressed data inside the op that expands it.
    if (use.asAttribute || (use.user().def() && use.user().def()->isCompressed)) deserves = false;
  }
  return deserves;
}

void settleNames(Function& function) { Namer(function).run(); }

}  // namespace milane::ir
