#include "milane/graph.h"

#include "ir/builder/graph_builder.h"

namespace milane {

using ir::GraphBuilder;

DType Value::dtype() const { return GraphBuilder::unwrap(*this).dtype(); }
const Shape& Value::shape() const { return GraphBuilder::unwrap(*this).shape(); }

Value Value::named(std::string_view name) const {
  ir::Value& value = GraphBuilder::unwrap(*this);
  if (value.producer() && !name.empty()) {
    value.name = name;
    value.producer()->isInline = false;
  }
  return *this;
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
Value operator-(const Argument& x) { return GraphBuilder::applyOperator("mul", x, -1); }

Graph::Graph() : builder_(std::make_shared<GraphBuilder>()) {}

Value Graph::input(std::string_view name, DType dtype, Shape shape, Where where) {
  return builder_->input(name, {dtype, std::move(shape)}, where);
}

Value Graph::constant(Tensor value, Where where) {
  return builder_->constant(std::move(value), where);
}

void Graph::output(std::string_view name, const Value& value, Where where) {
  builder_->output(name, value, where);
}

std::vector<Value> Graph::op(std::string_view name, NamedArguments arguments, Where where) {
  return builder_->op(name, arguments, where);
}

Graph::operator Program() const { return builder_->program(); }

}  // namespace milane
