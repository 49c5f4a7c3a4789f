#include "milane/graph.h"

#include "ir/builder/graph_builder.h"
#include "support/diagnostics.h"

namespace milane {

using ir::GraphBuilder;

namespace {

const ir::Type& typeOfHandle(const Value& value, Where where) {
  GraphBuilder::of(value, where);
  return GraphBuilder::unwrap(value).type;
}

}  // namespace

DType Value::dtype(Where where) const { return typeOfHandle(*this, where).dtype; }
const Shape& Value::shape(Where where) const { return typeOfHandle(*this, where).shape; }
Graph Value::graph(Where where) const { return Graph(GraphBuilder::of(*this, where)); }

Value Value::named(std::string_view name, Where where) const {
  GraphBuilder::of(*this, where)->rename(*this, name, where);
  return *this;
}

Value Value::operator[](const Subscript& subscript) const {
  return GraphBuilder::of(*this, GraphBuilder::whereOf(subscript))->subscript(*this, subscript);
}

Value operator+(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("add", x, y);
}
Value operator-(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("sub", x, y);
}
Value operator*(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("mul", x, y);
}
Value operator/(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("real_div", x, y);
}
Value operator==(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("equal", x, y);
}
Value operator!=(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("not_equal", x, y);
}
Value operator<(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("less", x, y);
}
Value operator<=(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("less_equal", x, y);
}
Value operator>(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("greater", x, y);
}
Value operator>=(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("greater_equal", x, y);
}
Value operator&(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("logical_and", x, y);
}
Value operator|(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("logical_or", x, y);
}
Value operator^(const Argument& x, const Argument& y) {
  return GraphBuilder::applyOperator("logical_xor", x, y);
}
Value operator-(const Argument& x) { return GraphBuilder::applyOperator("mul", x, -1); }
Value operator!(const Argument& x) { return GraphBuilder::applyOperator("logical_not", x, {}); }

Graph::Graph() : builder_(GraphBuilder::create()) {}

Graph Graph::function(std::string_view name, Where where) {
  return Graph(builder_->function(name, where));
}

Value Graph::input(std::string_view name, DType dtype, Shape shape, Where where) {
  return builder_->input(name, {dtype, std::move(shape)}, where);
}

Value Graph::state(std::string_view name, DType dtype, Shape shape, Where where) {
  return builder_->input(name, ir::Type::state({dtype, std::move(shape)}), where);
}

Value Graph::parameter(std::string_view name, Tensor initial, Where where) {
  return builder_->parameter(name, std::move(initial), where);
}

void Graph::output(std::string_view name, const Value& value, Where where) {
  builder_->output(name, value, where);
}

Value Graph::constant(Tensor value, Where where) {
  return builder_->constant(std::move(value), where);
}

Value Graph::constant(const Tensor& value, DType dtype, Where where) {
  return builder_->constant(value, dtype, where);
}

void Graph::beforeUse(std::function<void()> check) { builder_->beforeUse(std::move(check)); }

Value Graph::constant(double value, DType dtype, Where where) {
  return builder_->constant(value, dtype, where);
}

std::vector<Value> Graph::op(std::string_view name, const NamedArguments& arguments, Where where) {
  return builder_->op(name, arguments, where);
}

std::map<std::string, Value> Graph::call(const Program& program, const NamedArguments& inputs,
                                         std::string_view function, Where where) {
  return builder_->call(program, function, inputs, where);
}

void Graph::runInScope(std::string_view name, const std::function<void()>& body,
                       std::optional<Where> caller) {
  const std::shared_ptr<GraphBuilder> builder = builder_;  // `body` may assign to this Graph.
  builder->scope(name, body, caller);
}

Graph::operator Program() const { return builder_->program(); }

Value cond(const Value& pred, const std::function<Value()>& ifTrue,
           const std::function<Value()>& ifFalse, Where where) {
  const auto first = [&] { return std::vector{ifTrue()}; };
  const auto second = [&] { return std::vector{ifFalse()}; };
  return cond(pred, first, second, where).front();
}

std::vector<Value> cond(const Value& pred, const std::function<std::vector<Value>()>& ifTrue,
                        const std::function<std::vector<Value>()>& ifFalse, Where where) {
  const auto first = [&](const std::vector<Value>&) { return ifTrue(); };
  const auto second = [&](const std::vector<Value>&) { return ifFalse(); };
  return GraphBuilder::of(pred, where)
      ->opWithBlocks("cond", "pred", {pred}, false, first, second, where);
}

std::vector<Value> while_loop(
    const std::vector<Value>& loopVars,
    const std::function<Value(const std::vector<Value>&)>& condition,
    const std::function<std::vector<Value>(const std::vector<Value>&)>& body, Where where) {
  if (loopVars.empty()) {
    fail(Location::inFile(where.file_name(), where.line()), Code::missingArgument,
         "while_loop: 'loop_vars' must hold a Value, but is empty");
  }
  const auto test = [&](const std::vector<Value>& now) { return std::vector{condition(now)}; };
  return GraphBuilder::of(loopVars.front(), where)
      ->opWithBlocks("while_loop", "loop_vars", loopVars, true, test, body, where);
}

}  // namespace milane
