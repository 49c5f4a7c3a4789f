// Trainable parameters. In the graph they are constants, so every op takes them as its weights.
#include "ir/builder/graph_builder.h"
#include "support/diagnostics.h"

namespace milane::ir {

void GraphBuilder::requireNoOpenBlock(std::string_view action, const Location& location) const {
  if (open_.size() == 1) return;
  fail(location, Code::graphMisuse, "cannot {} inside the lambda of a {}", action,
       open_.back()->parent()->name());
}

GraphBuilder::Handle GraphBuilder::parameter(std::string_view name, Tensor initial, Where where) {
  const Location location = locate(where);
  requireNoOpenBlock("declare a parameter", location);
  if (name.empty()) fail(location, Code::graphMisuse, "a parameter needs a name");
  if (!floats.contains(initial.dtype())) {
    Diagnostic error =
        makeError(location, Code::argumentType, "parameter '{}' must be fp16 or fp32, but is {}",
                  name, initial.dtype());
    error.fix = "convert it with Tensor::to";
    fail(std::move(error));
  }
  const Value*& entry = parameters_[std::string(name)];
  if (entry && homeOf(*entry) != &discarded_) {
    Diagnostic error =
        makeError(location, Code::redefinition, "there is already a parameter called '{}'", name);
    error.notes.push_back({entry->location.position(), "first defined here"});
    fail(std::move(error));
  }
  Value* value = builderAt(where).constant(std::move(initial), std::string(name));
  entry = value;
  return wrap(*value);
}

GraphBuilder::Whole GraphBuilder::whole(const Handles& handles, Where where) {
  Whole result{function_, {}, parameters_, locate(where)};
  requireNoOpenBlock("differentiate, train or bake", result.caller);
  for (const Handle& handle : handles) result.values.push_back(&own(handle, result.caller));
  std::erase_if(result.parameters,
                [&](const auto& entry) { return homeOf(*entry.second) == &discarded_; });
  return result;
}

}  // namespace milane::ir
