// The parts of milane/training.h that work on a Graph.
#include "ir/builder/graph_builder.h"
#include "ir/tensor/elements.h"
#include "milane/training.h"
#include "passes/gradients/differentiate.h"
#include "passes/gradients/trainable.h"
#include "support/diagnostics.h"

namespace milane {

using ir::GraphBuilder;

std::vector<Value> grad(const Value& loss, const std::vector<Value>& parameters, Where where) {
  std::vector<Value> handles{loss};
  handles.insert(handles.end(), parameters.begin(), parameters.end());
  const auto builder = GraphBuilder::of(loss, where);
  const GraphBuilder::Whole whole = builder->whole(handles, where);
  std::vector<Value> gradients;
  for (ir::Value* gradient : passes::differentiate(
           whole.function, *whole.values.front(),
           llvm::ArrayRef<ir::Value*>(whole.values).drop_front(), nullptr, whole.caller)) {
    gradients.push_back(builder->wrap(*gradient));
  }
  return gradients;
}

Program bake(const Graph& graph, const Tensors& weights, Where where) {
  const GraphBuilder::Whole whole = GraphBuilder::of(graph).whole({}, where);
  return passes::makeBakedProgram(whole.function, whole.parameters, weights, whole.caller);
}

// As log(sum(exp(logits - the label's logit))). Subtracting afterwards would round a small loss
// away, and picking by a product would make NaN of a logit of minus infinity.
Value cross_entropy(const Value& logits, const Value& labels, Where where) {
  Graph graph = logits.graph(where);
  const auto op = [&](std::string_view name, const NamedArguments& arguments) {
    return graph.op(name, arguments, where).front();
  };
  const ir::Type scores(logits.dtype(where), logits.shape(where));
  const ir::Type classes(labels.dtype(where), labels.shape(where));
  const auto here = Location::inFile(where.file_name(), where.line());
  if (!ir::floats.contains(scores.dtype) || classes.dtype != int32) {
    fail(here, Code::argumentType,
         "cross_entropy: 'logits' must be fp16 or fp32 and 'labels' int32, but they are {} and {}",
         scores.dtype, classes.dtype);
  }
  if (scores.shape.empty() || scores.shape.back() < 1 ||
      !ir::compatible(ir::Ints(scores.shape).first(scores.rank() - 1), classes.shape)) {
    fail(here, Code::shapeMismatch,
         "cross_entropy: 'logits' must have the shape of 'labels', {}, and then a known number "
         "of classes, but has shape {}",
         ir::shapeText(classes.shape), ir::shapeText(scores.shape));
  }
  const auto body = [&] {
    const Value isIgnored = op("equal", {{"x", labels}, {"y", -100}});
    const Value known = op("select", {{"cond", isIgnored}, {"a", 0}, {"b", labels}});
    const Value marks = op("one_hot", {{"indices", known},
                                       {"one_hot_vector_size", scores.shape.back()},
                                       {"on_value", ir::scalarTensor(scores.dtype, 1)},
                                       {"off_value", ir::scalarTensor(scores.dtype, 0)}});
    const Value isLabel = op("greater", {{"x", marks}, {"y", 0.5}});
    const Value alone = op("select", {{"cond", isLabel}, {"a", logits}, {"b", 0.0}});
    const Value picked = op("reduce_sum", {{"x", alone}, {"axes", Shape{-1}}, {"keep_dims", true}});
    const Value shifted = op("sub", {{"x", logits}, {"y", picked}});
    const Value loss = op("reduce_log_sum_exp", {{"x", shifted}, {"axes", Shape{-1}}});
    return op("select", {{"cond", isIgnored}, {"a", 0.0}, {"b", loss}});
  };
  return graph.scope("cross_entropy", body, where);
}

}  // namespace milane
