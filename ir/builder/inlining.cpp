// Graph::call. MIL has no op that calls a function, so the function's ops are copied.
#include <algorithm>

#include "ir/build_info.h"
#include "ir/builder/graph_builder.h"
#include "ir/clone.h"
#include "ir/schema/call.h"
#include "ir/schema/describe.h"
#include "ir/schema/op_table.h"
#include "ir/schema/signature.h"
#include "ir/tensor/elements.h"
#include "ir/verify/verifier.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// If the definition of `op` accepts its arguments, it computes what `earlier` would.
bool keepsMeaning(const Operation& op, const OpDef& earlier) {
  const OpDef& later = *op.def();
  if (later.infer != earlier.infer || later.evaluate != earlier.evaluate) return false;
  for (const Param& param : earlier.params) {
    const Param* same = later.param(param.name);
    if (same && !op.operand(param.name) && describeDefault(*same) != describeDefault(param)) {
      return false;
    }
  }
  // Two changes of ios17 show in no declaration: the axes of boxes, and that a negative index no
  // longer counts from the end.
  if (earlier.since >= Opset::ios17) return true;
  if (op.operand("boxes")) return false;
  if (!later.param("validate_indices")) return true;
  const Tensor* indices = op.operand("indices") ? op.operand("indices")->constant() : nullptr;
  return indices && std::ranges::none_of(Elements<int64_t>(*indices), [](auto i) { return i < 0; });
}

/// Copies ops from a function of one opset into a function of a later one. An op whose definition
/// has changed keeps its own opset. Sizes that the arguments settle become known.
class Inliner {
 public:
  Inliner(Opset from, Opset to, std::string prefix, Location caller)
      : from_(from), to_(to), prefix_(std::move(prefix)), caller_(std::move(caller)) {}

  void copyOps(const Block& source, Block& target) {
    for (const Operation& op : source) {
      std::unique_ptr<Operation> copy = upgraded(op);
      if (!copy) {
        copy = withDefinition(op, op.def());
        copy->opset = op.opset.value_or(from_);
      }
      for (const Block& block : op.blocks()) copyBlock(block, copy->addBlock());
      const Types types = resultTypes(op, *copy);
      for (std::size_t i = 0; i < types.size(); ++i) {
        const Value& result = *op.result(i);
        map[&result] = copy->addResult(nameFor(result), types[i], caller_.orElse(result.location));
      }
      target.append(std::move(copy));
    }
  }

  ValueMap map;

 private:
  std::string nameFor(const Value& value) const {
    return value.name.empty() ? "" : prefix_ + value.name;
  }

  void copyBlock(const Block& source, Block& target) {
    for (const Value& param : source.params()) {
      map[&param] = target.addParam(nameFor(param), param.type, caller_.orElse(param.location));
    }
    copyOps(source, target);
    for (const Operand& output : source.outputs()) target.addOutput({}, map[output.value()]);
  }

  /// Without blocks and results.
  std::unique_ptr<Operation> withDefinition(const Operation& op, const OpDef* def) {
    auto copy = std::make_unique<Operation>(op.name(), def, caller_.orElse(op.location));
    copy->isInline = op.isInline;
    copy->opset = op.opset;
    copy->attributes = op.attributes;
    // It would be the same in each copy of the function.
    std::erase_if(copy->attributes, [](const Attribute& each) { return each.name == "name"; });
    for (const Operand& operand : op.operands()) {
      Operand& added = copy->addOperand(operand.param, map[operand.value()]);
      added.asAttribute = operand.asAttribute;
      if (!caller_) added.location = operand.location;
    }
    return copy;
  }

  /// Null if the op needs its own opset.
  std::unique_ptr<Operation> upgraded(const Operation& op) {
    const OpDef* later = op.opset ? op.def() : OpTable::get().find(opNamed(op.name()), to_);
    if (later == op.def()) return withDefinition(op, later);
    if (!later || !op.def() || op.blockCount() > 0 ||
        later->takesAttributes != op.def()->takesAttributes) {
      return nullptr;
    }
    std::unique_ptr<Operation> copy = withDefinition(op, later);
    if (!keepsMeaning(*copy, *op.def())) return nullptr;
    try {
      resultTypes(op, *copy);
      return copy;
    } catch (const Error&) {
      return nullptr;
    }
  }

  /// What is declared for `op`, with the sizes that inference finds for `copy`.
  static Types resultTypes(const Operation& op, const Operation& copy) {
    Types types;
    for (const Value& result : op.results()) types.push_back(result.type);
    if (!copy.def()) return types;
    Types inferred;
    try {
      inferred = checkedResultTypes(copy);
    } catch (const NotKnown&) {
      return types;
    }
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (inferred.size() != types.size() || !compatible(types[i], inferred[i])) {
        fail(copy.location, Code::resultType, "with these inputs, {} does not give {}", op.name(),
             types[i]);
      }
      if (!types[i].isTensor()) continue;
      std::ranges::transform(types[i].shape, inferred[i].shape, types[i].shape.begin(), refined);
    }
    return types;
  }

  Opset from_;
  Opset to_;
  std::string prefix_;
  Location caller_;  // If known, it replaces the places in the function's own source.
};

/// The same problems at `call`, each with a note of where it was found.
Error blamedOn(const Location& call, const Error& error) {
  std::vector<Diagnostic> problems = error.diagnostics();
  const Position here = call.position();
  for (Diagnostic& problem : problems) {
    const Position found = std::exchange(problem.position, here);
    if (found.line > 0 && (found.file != here.file || found.line != here.line)) {
      problem.notes.insert(problem.notes.begin(), {found, "in the program that is called"});
    }
  }
  return Error(std::move(problems));
}

}  // namespace

Value& GraphBuilder::passTo(const Value& input, const Argument& argument, Where where) {
  const Location location = locate(where);
  const std::string subject = fmt::format("input '{}'", input.name);
  const DType dtype = input.dtype();
  const auto toValue = [&]<class Given>(const Given& given) -> Value* {
    if constexpr (std::is_same_v<Given, Handles>) {
      if (given.size() == 1) return &own(given.front(), location);
      fail(location, Code::argumentType, "{} takes one Value, but has {}", subject, given.size());
    } else if constexpr (std::is_same_v<Given, Tensor>) {
      const bool adapts = isFloat(given.dtype()) && isFloat(dtype);
      return builderAt(where).constant(adapts ? converted(given, dtype, subject, location) : given);
    } else if constexpr (std::is_same_v<Given, std::string>) {
      return builderAt(where).constant(stringTensor(given));
    } else if constexpr (std::is_same_v<Given, Shape>) {
      const Tensor exact({rankOf(given)}, given);
      const bool fits = dtype != DType::string && !firstMisfit(exact, dtype);
      return builderAt(where).constant(fits ? exact.to(dtype) : exact);
    } else {
      return &unwrap(constant(static_cast<double>(given), dtype, where));
    }
  };
  Value& value = *std::visit(toValue, argument.given_);
  if (!compatible(value.type, input.type)) {
    fail(location, Code::argumentType, "{} must be {}, but is {}", subject, input.type, value.type);
  }
  return value;
}

std::map<std::string, GraphBuilder::Handle> GraphBuilder::call(const Program& program,
                                                               std::string_view function,
                                                               const NamedArguments& inputs,
                                                               Where where) {
  const Location location = locate(where);
  std::map<std::string, Handle> outputs;
  const auto copyFunction = [&] {
    if (!program.module().isVerified) verify(*clone(program.module()));
    const Function& callee = program.module().function(function);
    Inliner inliner(callee.opset, function_.opset, prefix_, caller_ ? location : Location());
    std::vector<std::string_view> names;
    for (const Value& input : callee.body.params()) names.emplace_back(input.name);
    for (const auto& [name, argument] : inputs) {
      const auto found = std::ranges::find(names, name);
      if (found == names.end()) {
        Diagnostic error = makeError(location, Code::unknownParameter, "'{}' has no input '{}'",
                                     callee.name, name);
        error.fix = didYouMean(name, names);
        fail(std::move(error));
      }
      const Value& input = *callee.body.param(found - names.begin());
      if (!inliner.map.try_emplace(&input, &passTo(input, argument, where)).second) {
        fail(location, Code::redefinition, "input '{}' is given twice", name);
      }
    }
    for (const Value& input : callee.body.params()) {
      if (inliner.map.count(&input) > 0) continue;
      fail(location, Code::missingArgument, "input '{}' of '{}' is missing", input.name,
           callee.name);
    }
    inliner.copyOps(callee.body, *open_.back());
    for (const Operand& output : callee.body.outputs()) {
      outputs[output.param] = wrap(*inliner.map[output.value()]);
    }
  };
  try {
    atomically(copyFunction);
    if (integersOf(program.module()) == Integers::exact) demandExactIntegers(module_);
  } catch (const Error& error) {
    throw blamedOn(location, error);
  }
  return outputs;
}

}  // namespace milane::ir
