#include "ir/builder/graph_builder.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/names.h"
#include "ir/schema/signature.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
#include "ir/verify/verifier.h"
#include "ir/weights/weight_placement.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

void requireValidName(std::string_view name, std::string_view what, const Location& location) {
  if (isIdentifier(name) && !isReservedName(name)) return;
  Diagnostic error =
      makeError(location, Code::graphMisuse, "'{}' cannot name {}: it is {}", name, what,
                isIdentifier(name) ? "a reserved word" : "not a MIL identifier");
  error.fix = fmt::format("call it '{}'", NamePool().fresh(name));
  fail(std::move(error));
}

/// A quick look at a converted tensor, which spares most weights the exact check.
bool mayHaveOverflowed(const Tensor& source, const Tensor& result) {
  if (highestValue(source.dtype()) <= highestValue(result.dtype())) return false;
  return result.dtype() != fp16 || hasHalfInfinity(result);
}

}  // namespace

std::shared_ptr<GraphBuilder> GraphBuilder::create() {
  const auto shared = std::make_shared<Shared>();
  shared->functions.push_back(std::make_unique<GraphBuilder>(*shared, "main"));
  return {shared, shared->functions.front().get()};
}

GraphBuilder::GraphBuilder(Shared& shared, std::string name)
    : shared_(shared),
      module_(shared.module),
      function_(module_.addFunction(std::move(name), Opset::ios18)),
      open_{&function_.body} {}

std::shared_ptr<GraphBuilder> GraphBuilder::function(std::string_view name, Where where) {
  requireValidName(name, "a function", locate(where));
  for (const auto& existing : shared_.functions) {
    if (existing->function_.name == name) return {shared_.shared_from_this(), existing.get()};
  }
  shared_.functions.push_back(std::make_unique<GraphBuilder>(shared_, std::string(name)));
  return {shared_.shared_from_this(), shared_.functions.back().get()};
}

Location GraphBuilder::locate(Where where) {
  where = caller_.value_or(where);
  std::shared_ptr<const Source>& source = shared_.sources[where.file_name()];
  if (!source) source = std::make_shared<Source>(where.file_name());
  return {source, where.line()};
}

OpBuilder GraphBuilder::builderAt(Where where) {
  OpBuilder builder(function_.opset, open_.back()->terminator());
  builder.location = locate(where);
  return builder;
}

GraphBuilder::Handle GraphBuilder::wrap(Value& value) {
  if (!function_.location) function_.location = value.location;
  Handle handle;
  handle.graph_ = {shared_.shared_from_this(), this};
  handle.value_ = &value;
  return handle;
}

GraphBuilder::Handles GraphBuilder::wrapResults(Operation& op) {
  Handles results;
  for (Value& result : op.results()) {
    if (!prefix_.empty()) result.name = prefix_ + op.name();
    results.push_back(wrap(result));
  }
  return results;
}

Value& GraphBuilder::unwrap(const Handle& handle, const Location& location) {
  if (!handle.graph_)
    fail(location, Code::graphMisuse, "this Value is empty: nothing was assigned to it");
  return *handle.value_;
}

std::shared_ptr<GraphBuilder> GraphBuilder::of(const Handle& handle, Where where) {
  if (!handle.graph_) unwrap(handle, Location::inFile(where.file_name(), where.line()));
  return handle.graph_;
}

const Block* GraphBuilder::homeOf(const Value& value) const {
  if (value.producer()) return value.producer()->parent();
  const Block* home = homes_.lookup(&value);
  return home ? home : &function_.body;
}

Value& GraphBuilder::own(const Handle& handle, const Location& location) const {
  Value& value = unwrap(handle, location);
  const GraphBuilder& owner = *handle.graph_;
  if (&owner == this && llvm::is_contained(open_, homeOf(value))) return value;

  Diagnostic error = makeError(location, Code::graphMisuse, "this Value ");
  if (&owner.shared_ != &shared_) {
    error.message += "belongs to another Graph";
  } else if (&owner != this) {
    error.message += fmt::format("belongs to the function '{}', not to '{}'", owner.function_.name,
                                 function_.name);
    error.fix = "functions can share a Tensor, but each needs its own inputs and ops";
  } else if (homeOf(value) == &discarded_) {
    error.message += "was taken back, because the lambda that made it threw";
  } else {
    error.message +=
        fmt::format("belongs to a block of a {} that has ended", homeOf(value)->parent()->name());
    error.fix = "return it from the lambda, and use the result";
  }
  error.notes.push_back({value.location.position(), "it was made here"});
  fail(std::move(error));
}

void GraphBuilder::claimPortName(std::string_view name, const Location& location) {
  requireValidName(name, "an input, state or output", location);
  const auto [first, isNew] = portNames_.try_emplace(name, location);
  if (isNew) return;
  Diagnostic error = makeError(location, Code::redefinition,
                               "there is already an input, state or output called '{}'", name);
  error.notes.push_back({first->second.position(), "first defined here"});
  fail(std::move(error));
}

GraphBuilder::Handle GraphBuilder::input(std::string_view name, Type type, Where where) {
  const Location location = locate(where);
  if (const auto reason = exceededLimit(type.shape)) {
    fail(location, Code::limitExceeded, "input '{}': {}", name, *reason);
  }
  if (type.kind() == TypeKind::state && !isStatic(type.shape)) {
    fail(location, Code::graphMisuse, "state '{}' must have known sizes, but has shape {}", name,
         shapeText(type.shape));
  }
  claimPortName(name, location);
  return wrap(*function_.body.addParam(std::string(name), std::move(type), location));
}

GraphBuilder::Handle GraphBuilder::constant(Tensor value, Where where) {
  return wrap(*builderAt(where).constant(std::move(value)));
}

GraphBuilder::Handle GraphBuilder::constant(const Tensor& value, DType dtype, Where where) {
  if (!isFloat(value.dtype()) || !isFloat(dtype)) {
    fail(locate(where), Code::argumentType, "only floats are converted here, not {} to {}",
         value.dtype(), dtype);
  }
  return constant(converted(value, dtype, "the constant", locate(where)), where);
}

GraphBuilder::Handle GraphBuilder::constant(double value, DType dtype, Where where) {
  if (dtype == DType::string || firstMisfit(scalarTensor(DType::fp64, value), dtype)) {
    fail(locate(where), Code::argumentValue, "{} cannot hold {}", dtype, value);
  }
  return constant(scalarTensor(dtype, value), where);
}

void GraphBuilder::output(std::string_view name, const Handle& value, Where where) {
  const Location location = locate(where);
  Value& returned = own(value, location);
  if (homeOf(returned) != &function_.body) {
    fail(location, Code::graphMisuse, "output '{}' is made inside a {}; return it from the lambda",
         name, homeOf(returned)->parent()->name());
  }
  if (returned.type.kind() == TypeKind::state) {
    fail(location, Code::graphMisuse, "output '{}' is a state; read_state gives its tensor", name);
  }
  claimPortName(name, location);
  function_.body.addOutput(std::string(name), &returned).location = location;
}

void GraphBuilder::rename(const Handle& handle, std::string_view name, Where where) {
  Value& value = own(handle, locate(where));
  Operation* producer = value.producer();
  if (!producer || name.empty()) return;
  if (shared_.attempts > 0) shared_.renamings.push_back({&value, value.name, producer->isInline});
  value.name = prefix_ + std::string(name);
  producer->isInline = false;
}

Tensor GraphBuilder::converted(const Tensor& tensor, DType dtype, std::string_view subject,
                               const Location& location) {
  if (tensor.dtype() == dtype) return tensor;
  const std::tuple key{identityOf(tensor), tensor.size(), tensor.dtype(), dtype};
  if (const auto known = shared_.conversions.find(key); known != shared_.conversions.end()) {
    return known->second.result.reshaped(tensor.shape());
  }
  Tensor result = defer(tensor).to(dtype);
  const auto misfit = mayHaveOverflowed(tensor, result) ? firstMisfit(tensor, dtype) : std::nullopt;
  if (misfit) {
    Diagnostic error = makeError(location, Code::argumentValue,
                                 "{} is {} here, which cannot hold {}", subject, dtype, *misfit);
    error.fix = "scale the tensor, or compute this part in a wider type";
    fail(std::move(error));
  }
  shared_.conversions.try_emplace(key, Conversion{tensor, result});
  return result;
}

std::optional<DType> GraphBuilder::floatTypeFor(const OpDef& def, std::string_view param,
                                                const NamedArguments& arguments) const {
  const Param* wanted = def.param(param);
  std::optional<DType> first;
  for (const auto& [name, argument] : arguments) {
    const auto* values = std::get_if<Handles>(&argument.given_);
    const Param* other = def.param(name);
    if (!wanted || !other || !values || values->empty() || !values->front().graph_) continue;
    const DType dtype = values->front().value_->dtype();
    if (!isFloat(dtype) || !def.dtypesOf(*wanted).contains(dtype)) continue;
    if (wanted->domain.variable && other->domain.variable == wanted->domain.variable) return dtype;
    if (!first) first = dtype;
  }
  return first;
}

GraphBuilder::Handles GraphBuilder::op(std::string_view name, const NamedArguments& arguments,
                                       Where where) {
  OpBuilder builder = builderAt(where);
  const OpDef& def = opDefNamed(name, function_.opset, builder.location);
  std::vector<NamedArgument> flattened;
  for (const auto& named : arguments) {
    const std::string_view param = named.first;
    const auto add = [&]<class Given>(const Given& given) {
      if constexpr (std::is_same_v<Given, Handles>) {
        for (const Handle& each : given)
          flattened.emplace_back(param, &own(each, builder.location));
      } else if constexpr (std::is_same_v<Given, Tensor>) {
        const auto dtype =
            isFloat(given.dtype()) ? floatTypeFor(def, param, arguments) : std::nullopt;
        flattened.emplace_back(param,
                               converted(given, dtype.value_or(given.dtype()),
                                         fmt::format("{}: '{}'", name, param), builder.location));
      } else if constexpr (std::is_same_v<Given, std::string>) {
        flattened.emplace_back(param, std::string_view(given));
      } else {
        flattened.emplace_back(param, given);
      }
    };
    std::visit(add, named.second.given_);
  }
  return wrapResults(builder.createOp(def.kind, flattened));
}

GraphBuilder::Handles GraphBuilder::apply(std::string_view name, const NamedArguments& arguments,
                                          Where where) {
  for (const auto& [param, argument] : arguments) {
    const auto* values = std::get_if<Handles>(&argument.given_);
    if (values && !values->empty()) return of(values->front(), where)->op(name, arguments, where);
  }
  Diagnostic error =
      makeError(Location::inFile(where.file_name(), where.line()), Code::graphMisuse,
                "{}: no argument is a Value, so there is no graph to add it to", name);
  error.fix = "wrap a tensor with Graph::constant, or call Graph::op";
  fail(std::move(error));
}

GraphBuilder::Handle GraphBuilder::applyOperator(std::string_view name, const Argument& x,
                                                 const Argument& y) {
  return apply(name, {{"x", x}, {"y", y}}, x.where_.line() > 0 ? x.where_ : y.where_).front();
}

Program GraphBuilder::program() const {
  for (const auto& check : shared_.checks) check();
  auto module = std::make_unique<Module>();
  module->attributes = module_.attributes;
  for (const auto& builder : shared_.functions) {
    const Function& from = builder->function_;
    const bool isEmpty = builder->portNames_.empty() && from.body.begin() == from.body.end();
    if (isEmpty) continue;
    if (from.body.outputs().empty()) {
      fail(from.location, Code::graphMisuse,
           "the function '{}' has no output; name one with Graph::output", from.name);
    }
    Function& to = module->addFunction(from.name, from.opset, from.location);
    ValueMap map;
    for (const Value& input : from.body.params()) {
      if (builder->homeOf(input) != &from.body) continue;
      map[&input] = to.body.addParam(input.name, input.type, input.location);
    }
    for (const Operation& op : from.body) to.body.append(clone(op, map));
    for (const Operand& output : from.body.outputs()) {
      to.body.addOutput(output.param, map[output.value()]).location = output.location;
    }
    settleNames(to);
  }
  if (module->functions.empty()) {
    fail({}, Code::graphMisuse, "the graph has no output; name one with Graph::output");
  }
  module->location = module->functions.front()->location;
  placeWeights(*module);
  verify(*module);
  return Program(std::move(module));
}

}  // namespace milane::ir
