#include "ir/eval/interpreter.h"

#include "ir/ports.h"
#include "ir/schema/call.h"
#include "ir/schema/signature.h"
#include "ir/tensor/deferred.h"

namespace milane::ir {
namespace {

/// Kernels and tensors raise some errors, such as running out of memory, with no place to name.
[[noreturn]] void rethrowAt(const Error& error, const Location& location) {
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  for (Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.position.file.empty()) diagnostic.position = location.position();
  }
  throw Error(std::move(diagnostics));
}

}  // namespace

/// The values of one run.
class Interpreter::Frame : public Environment {
 public:
  Frame(const Interpreter& interpreter, const Observer& observe)
      : interpreter_(interpreter), observe_(observe) {}

  Type typeOf(const Value& value) override {
    if (!value.type.isTensor()) return value.type;
    const auto entry = data_.find(&value);
    return Type::of(entry == data_.end() ? constantOf(value) : std::get<Tensor>(entry->second));
  }

  std::optional<Datum> datumOf(const Value& value) override {
    const auto entry = data_.find(&value);
    if (entry != data_.end()) return entry->second;
    const Tensor& constant = constantOf(value);
    return Deferred::of(constant) ? Deferred::kept(constant) : constant;
  }

  Data runBlock(const Block& block, Data arguments) override {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      bind(*block.param(i), std::move(arguments[i]));
    for (const Operation& op : block) {
      if (!op.is("const")) runOp(op);
    }
    Data outputs;
    for (const Operand& output : block.outputs()) outputs.push_back(*datumOf(*output.value()));
    return outputs;
  }

 private:
  static const Tensor& constantOf(const Value& value) {
    if (const Tensor* tensor = value.constant()) return *tensor;
    fail(value.location, Code::weightsNotLoaded,
         "this constant is needed, but the program was read without its weights");
  }

  void bind(const Value& value, Datum datum) {
    const auto* tensor = std::get_if<Tensor>(&datum);
    if (tensor && !compatible(tensor->shape(), value.shape())) {
      fail(value.location, Code::resultType,
           "'{}' is declared as {}, but this run gives it shape {}", value.name, value.type,
           shapeText(tensor->shape()));
    }
    data_[&value] = std::move(datum);
  }

  void runOp(const Operation& op) {
    Data results;
    try {
      Call call(op, *this);
      checkChoices(call);
      results = call.evaluate();
    } catch (const Error& error) {
      rethrowAt(error, op.location);
    }
    if (results.size() != op.resultCount()) {
      fail(op.location, Code::resultCount, "{} gives {} in this run, but the statement has {}",
           op.name(), countOf(std::ssize(results), "result"), op.resultCount());
    }
    if (observe_) observe_(op, results);
    for (std::size_t i = 0; i < results.size(); ++i) bind(*op.result(i), std::move(results[i]));
    const auto dead = interpreter_.lastUses_.find(&op);
    if (dead == interpreter_.lastUses_.end()) return;
    for (const Value* value : dead->second) data_.erase(value);
  }

  const Interpreter& interpreter_;
  const Observer& observe_;
  llvm::DenseMap<const Value*, Datum> data_;
};

Interpreter::Interpreter(const Function& function)
    : function_(function), inputs_(inputPorts(function)) {
  function.body.walk([](const Operation& op) {
    if (!op.def()) fail(op.location, Code::cannotRun, "cannot run unknown op '{}'", op.name());
  });
  const auto requireTensor = [](const Value& value, bool mayBeState) {
    const TypeKind kind = value.type.kind();
    if (kind == TypeKind::tensor || kind == TypeKind::buffer) return;
    if (kind == TypeKind::state && mayBeState) return;
    fail(value.location, Code::cannotRun, "cannot pass '{}' in or out of a run: it is {}",
         value.name, value.type);
  };
  for (const Value& input : function.body.params()) requireTensor(input, true);
  for (const Operand& output : function.body.outputs()) requireTensor(*output.value(), false);
  std::vector<const Value*> none;
  findLastUses(function.body, none);
}

void Interpreter::findLastUses(const Block& block, std::vector<const Value*>& usedFromOutside) {
  llvm::DenseMap<const Value*, const Operation*> lastUser;
  for (const Value& param : block.params()) lastUser[&param] = &block.terminator();
  std::vector<const Value*> used;
  const auto noteUses = [&](const Operation& op) {
    used.clear();
    for (const Operand& operand : op.operands()) used.push_back(operand.value());
    for (const Block& nested : op.blocks()) findLastUses(nested, used);
    for (const Value* value : used) {
      if (value->producer("const")) continue;
      const auto local = lastUser.find(value);
      if (local == lastUser.end()) {
        usedFromOutside.push_back(value);
      } else {
        local->second = &op;
      }
    }
  };
  for (const Operation& op : block) {
    if (op.is("const")) continue;
    noteUses(op);
    for (const Value& result : op.results()) lastUser[&result] = &op;
  }
  noteUses(block.terminator());
  for (const auto& [value, user] : lastUser) lastUses_[user].push_back(value);
}

Tensors Interpreter::run(const Tensors& inputs, const Observer& observe) const {
  Tensors conformed = conformInputs(inputs_, inputs, function_.location);
  Data arguments;
  std::vector<std::pair<std::string, State>> states;
  for (const Value& input : function_.body.params()) {
    Tensor& tensor = conformed.at(input.name);
    if (input.type.kind() == TypeKind::state) {
      states.emplace_back(input.name, State{std::make_shared<Tensor>(std::move(tensor))});
      arguments.emplace_back(states.back().second);
    } else {
      arguments.emplace_back(std::move(tensor));
    }
  }

  Data results = Frame(*this, observe).runBlock(function_.body, std::move(arguments));
  Tensors outputs;
  auto result = results.begin();
  for (const Operand& output : function_.body.outputs()) {
    outputs[output.param] = std::get<Tensor>(std::move(*result++));
  }
  for (const auto& [name, state] : states) outputs[name] = *state.cell;
  return outputs;
}

}  // namespace milane::ir
