#include "ir/builder/graph_builder.h"

#include "ir/clone.h"
#include "ir/diagnostics.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/verifier.h"
#include "ir/weight_placement.h"

namespace milane::ir {

Location GraphBuilder::locate(Where where) {
  std::shared_ptr<const Source>& source = sources_[where.file_name()];
  if (!source) source = std::make_shared<Source>(where.file_name());
  return {source, where.line()};
}

GraphBuilder::Handle GraphBuilder::wrap(Value& value) {
  Handle handle;
  handle.graph_ = shared_from_this();
  handle.value_ = &value;
  return handle;
}

Value& GraphBuilder::unwrap(const Handle& handle, const Location& location) {
  if (!handle.graph_)
    fail(location, Code::graphMisuse, "this Value is empty: nothing was assigned to it");
  return *handle.value_;
}

Value& GraphBuilder::own(const Handle& handle, const Location& location) const {
  Value& value = unwrap(handle, location);
  if (handle.graph_.get() == this) return value;
  Diagnostic error = makeError(location, Code::graphMisuse, "this Value belongs to another Graph");
  error.notes.push_back({value.location.position(), "it was made here"});
  fail(std::move(error));
}

void GraphBuilder::claimPortName(std::string_view name, const Location& location) {
  if (!isIdentifier(name) || isReservedName(name)) {
    Diagnostic error =
        makeError(location, Code::graphMisuse, "'{}' cannot name an input or output: it is {}",
                  name, isIdentifier(name) ? "a reserved word" : "not a MIL identifier");
    error.fix = fmt::format("call it '{}'", NamePool().fresh(name));
    fail(std::move(error));
  }
  const auto [first, isNew] = portNames_.try_emplace(name, location);
  if (isNew) return;
  Diagnostic error = makeError(location, Code::redefinition,
                               "there is already an input or output called '{}'", name);
  error.notes.push_back({first->second.position(), "first defined here"});
  fail(std::move(error));
}

GraphBuilder::Handle GraphBuilder::input(std::string_view name, Type type, Where where) {
  const Location location = locate(where);
  if (const auto reason = exceededLimit(type.shape)) {
    fail(location, Code::limitExceeded, "input '{}': {}", name, *reason);
  }
  claimPortName(name, location);
  if (!function_.location) function_.location = module_.location = location;
  return wrap(*function_.body.addParam(std::string(name), std::move(type), location));
}

GraphBuilder::Handle GraphBuilder::constant(Tensor value, Where where) {
  OpBuilder builder(function_.opset, function_.body.terminator());
  builder.location = locate(where);
  return wrap(*builder.constant(std::move(value)));
}

void GraphBuilder::output(std::string_view name, const Handle& value, Where where) {
  const Location location = locate(where);
  Value& returned = own(value, location);
  claimPortName(name, location);
  function_.body.addOutput(std::string(name), &returned).location = location;
}

std::vector<GraphBuilder::Handle> GraphBuilder::op(std::string_view name, NamedArguments arguments,
                                                   Where where) {
  OpBuilder builder(function_.opset, function_.body.terminator());
  builder.location = locate(where);
  std::vector<NamedArgument> flattened;
  for (const auto& named : arguments) {
    const auto add = [&]<class Given>(const Given& given) {
      if constexpr (std::is_same_v<Given, std::vector<Handle>>) {
        for (const Handle& each : given)
          flattened.emplace_back(named.first, &own(each, builder.location));
      } else if constexpr (std::is_same_v<Given, std::string>) {
        flattened.emplace_back(named.first, std::string_view(given));
      } else {
        flattened.emplace_back(named.first, given);
      }
    };
    std::visit(add, named.second.given_);
  }
  std::vector<Handle> results;
  for (Value& result : builder.createOp(name, flattened).results()) results.push_back(wrap(result));
  return results;
}

std::vector<GraphBuilder::Handle> GraphBuilder::apply(std::string_view name,
                                                      NamedArguments arguments, Where where) {
  const auto here = [&] { return Location::inFile(where.file_name(), where.line()); };
  for (const auto& [param, argument] : arguments) {
    const auto* values = std::get_if<std::vector<Handle>>(&argument.given_);
    if (!values || values->empty()) continue;
    if (!values->front().graph_) unwrap(values->front(), here());
    return values->front().graph_->op(name, arguments, where);
  }
  Diagnostic error =
      makeError(here(), Code::graphMisuse,
                "{}: no argument is a Value, so there is no graph to add it to", name);
  error.fix = "wrap a tensor with Graph::constant, or call Graph::op";
  fail(std::move(error));
}

GraphBuilder::Handle GraphBuilder::applyOperator(std::string_view name, const Argument& x,
                                                 const Argument& y) {
  return apply(name, {{"x", x}, {"y", y}}, x.where_.line() > 0 ? x.where_ : y.where_).front();
}

Program GraphBuilder::program() const {
  if (function_.body.outputs().empty()) {
    fail(function_.location, Code::graphMisuse,
         "the graph has no output; name one with Graph::output");
  }
  std::unique_ptr<Module> module = clone(module_);
  settleNames(module->function());
  placeWeights(*module);
  verify(*module);
  return Program(std::move(module));
}

}  // namespace milane::ir
