#include "ir/verify/verifier.h"

#include <algorithm>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include "ir/eval/known_values.h"
#include "ir/names.h"
#include "ir/schema/op_table.h"
#include "ir/schema/signature.h"
#include "ir/verify/foreign_ops.h"

namespace milane::ir {
namespace {

/// Where a result's declared type proved wrong, either the declaration or the op may be the slip.
/// Its users are forgiven if they are right under one of the two types.
class DoubtedValues : public KnownValues {
 public:
  void doubt(const Value& value, Type inferred) { inferred_[&value] = std::move(inferred); }
  void prefer(bool inferred) { prefersInferred_ = inferred; }

  bool affects(const Operation& op) const {
    // An op with blocks also depends on what they give.
    if (op.blockCount() > 0) return !inferred_.empty();
    return std::ranges::any_of(op.operands(), [&](const Operand& operand) {
      return inferred_.count(operand.value()) > 0;
    });
  }

  Type typeOf(const Value& value) override {
    const auto entry = prefersInferred_ ? inferred_.find(&value) : inferred_.end();
    return entry == inferred_.end() ? value.type : entry->second;
  }

  std::optional<Datum> datumOf(const Value& value) override {
    return inferred_.count(&value) > 0 ? std::nullopt : KnownValues::datumOf(value);
  }

 private:
  llvm::DenseMap<const Value*, Type> inferred_;
  bool prefersInferred_ = false;
};

class FunctionVerifier {
 public:
  FunctionVerifier(const Function& function, Diagnostics& diagnostics)
      : function_(function), diagnostics_(diagnostics) {}

  void checkBlock(const Block& block) {
    for (const Value& param : block.params()) define(param);
    for (const Operation& op : block) {
      bool isWhole = checkUses(op);
      for (const Block& nested : op.blocks()) {
        checkBlock(nested);
        for (const Operand& output : nested.outputs()) isWhole &= output.value() != nullptr;
      }
      if (!op.def()) {
        reportOpaque(op);
      } else if (isWhole) {
        checkOp(op);
      }
      for (const Value& result : op.results()) define(result);
    }
    checkUses(block.terminator());
    if (block.parent()) leave(block);
  }

 private:
  void leave(const Block& block) {
    for (const Value& param : block.params()) inScope_.erase(&param);
    for (const Operation& op : block) {
      for (const Value& result : op.results()) inScope_.erase(&result);
    }
  }

  void define(const Value& value) {
    inScope_.insert(&value);
    if (value.name.empty()) return;
    const auto [first, isNew] = definitions_.try_emplace(value.name, &value);
    if (!isNew) {
      diagnostics_
          .error(value.location, Code::redefinition, "'{}' is defined twice in function '{}'",
                 value.name, function_.name)
          .notes.push_back({first->second->location.position(), "first defined here"});
    }
  }

  bool checkUses(const Operation& op) {
    bool isWhole = true;
    for (const Operand& operand : op.operands()) {
      const Value* value = operand.value();
      if (value && inScope_.contains(value)) continue;
      isWhole = false;
      if (value || diagnostics_.errorCount() == 0) {
        diagnostics_.error(operand.location.orElse(op.location), Code::undefinedValue,
                           "the value passed to '{}' is not defined here", operand.param);
      }
    }
    return isWhole;
  }

  void reportOpaque(const Operation& op) {
    if (const auto known = OpTable::get().versions(opNamed(op.name())); !known.empty()) {
      const std::string_view since = nameOf(known.front()->since);
      diagnostics_
          .error(op.location, Code::opTooNew, "'{}' was introduced in {}, but this is {}",
                 op.name(), since, nameOf(op.opset.value_or(function_.opset)))
          .fix = fmt::format("declare the function as {}<{}>", function_.name, since);
    } else if (opaqueNames_.insert(op.name()).second) {
      const std::string spelling = spellingOfForeignOp(op.name());
      diagnostics_
          .warning(op.location, Code::unknownOp,
                   "unknown op '{}'; it is kept as written, but cannot be checked or run",
                   op.name())
          .fix = spelling.empty() ? didYouMean(op.name(), OpTable::names()) : spelling;
    }
  }

  void checkOp(const Operation& op) {
    const std::vector<Diagnostic> problems = findProblems(op);
    if (problems.empty()) return;
    if (values_.affects(op)) {
      values_.prefer(true);
      const bool isExcused = findProblems(op).empty();
      values_.prefer(false);
      if (isExcused) return;
    }
    for (const Diagnostic& problem : problems) diagnostics_.add(problem);
  }

  std::vector<Diagnostic> findProblems(const Operation& op) {
    try {
      Call call(op, values_);
      checkSignature(call);
      const int expected = op.def()->resultCount;
      if (expected != OpDef::anyCount && std::cmp_not_equal(expected, op.resultCount())) {
        return {wrongCount(op, expected)};
      }
      return compareResults(op, call.infer());
    } catch (const Error& error) {
      return error.diagnostics();
    } catch (const NotKnown&) {
      return {};
    }
  }

  static Diagnostic wrongCount(const Operation& op, int64_t expected) {
    return makeError(op.location, Code::resultCount, "{} gives {} here, but the statement has {}",
                     op.name(), countOf(expected, "result"), op.resultCount());
  }

  std::vector<Diagnostic> compareResults(const Operation& op, const Types& inferred) {
    if (inferred.size() != op.resultCount()) return {wrongCount(op, std::ssize(inferred))};
    std::vector<Diagnostic> problems;
    for (std::size_t i = 0; i < inferred.size(); ++i) {
      const Value& result = *op.result(i);
      if (compatible(result.type, inferred[i])) continue;
      problems.push_back(makeError(result.location.orElse(op.location), Code::resultType,
                                   "'{}' is declared as {}, but {} gives {}", result.name,
                                   result.type, op.name(), inferred[i]));
      if (result.type.isTensor() && inferred[i].isTensor() && result.shape() == inferred[i].shape) {
        problems.back().fix = fmt::format("declare it as {}; to get {}, cast it afterwards",
                                          inferred[i], result.type.dtype);
      }
      values_.doubt(result, inferred[i]);
    }
    return problems;
  }

  const Function& function_;
  Diagnostics& diagnostics_;
  DoubtedValues values_;
  llvm::DenseSet<const Value*> inScope_;
  llvm::StringMap<const Value*> definitions_;
  llvm::StringSet<> opaqueNames_;
};

}  // namespace

void verify(Module& module, Diagnostics& diagnostics) {
  llvm::StringMap<const Function*> functions;
  for (const auto& function : module.functions) {
    const auto [first, isNew] = functions.try_emplace(function->name, function.get());
    if (!isNew) {
      diagnostics
          .error(function->location, Code::redefinition, "function '{}' is defined twice",
                 function->name)
          .notes.push_back({first->second->location.position(), "first defined here"});
    }
    FunctionVerifier(*function, diagnostics).checkBlock(function->body);
  }
  module.isVerified = diagnostics.errorCount() == 0;
}

void reportReservedNames(const Module& module, Diagnostics& diagnostics) {
  const auto check = [&](const Value& value) {
    if (!isReservedName(value.name)) return;
    diagnostics
        .error(value.location, Code::reservedName,
               "'{}' is a reserved word and cannot name a value", value.name)
        .fix = fmt::format("rename it, to '{}_0' for instance", value.name);
  };
  for (const auto& function : module.functions) {
    llvm::for_each(function->body.params(), check);
    std::as_const(function->body).walk([&](const Operation& op) {
      llvm::for_each(op.results(), check);
      for (const Block& block : op.blocks()) llvm::for_each(block.params(), check);
    });
  }
}

void verify(Module& module) {
  Diagnostics diagnostics;
  verify(module, diagnostics);
  diagnostics.flush(ignoreWarning);
}

}  // namespace milane::ir
