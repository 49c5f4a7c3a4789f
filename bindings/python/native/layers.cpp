// The layers of a transformer, and the KV cache.
#include "milane/layers.h"

#include "arrays.h"
#include "calls.h"
#include "module.h"

namespace milane::python {
namespace {

using Count = std::int64_t;

void bindCache(nb::module_& module) {
  nb::class_<KvCache>(module, "KvCache",
                      "The keys and values that `attention` keeps between the runs of a Session.")
      .def(
          "__init__",
          [](KvCache* self, const Graph& graph, const std::string& name, Count width,
             Count capacity, Count layers, std::optional<Count> pinned, Count batch, Count tokens) {
            new (self) KvCache(graph, name, {layers, width, {capacity, pinned}, batch, tokens},
                               callerLine());
          },
          "graph"_a, "name"_a, nb::kw_only(), "width"_a, "capacity"_a, "layers"_a = 1,
          "pinned"_a = nb::none(), "batch"_a = 1, "tokens"_a = 1,
          "`width` is the keys' heads times their size, and `tokens` is how many each run adds. "
          "With `pinned`, a full cache slides, and keeps so many first tokens.")
      .def_prop_ro(
          "positions", [](const KvCache& self) { return self.positions(); },
          "Of this run's tokens in their sequences.");
  nb::class_<KvCursor>(module, "KvCursor", "Counts the tokens in a KvCache, and gives its inputs.")
      .def(
          "__init__",
          [](KvCursor* self, const std::string& name, Count capacity, std::optional<Count> pinned,
             Count batch) { new (self) KvCursor(name, {capacity, pinned}, batch); },
          "name"_a, nb::kw_only(), "capacity"_a, "pinned"_a = nb::none(), "batch"_a = 1)
      .def(
          "advance", [](KvCursor& self, Count count) { return arraysFrom(self.advance(count)); },
          "count"_a, "The cache's inputs for a run that adds so many tokens to each sequence.")
      .def(
          "advance",
          [](KvCursor& self, const Shape& counts) { return arraysFrom(self.advance(counts)); },
          "count"_a)
      .def("length", &KvCursor::length, "sequence"_a = 0)
      .def("rewind", &KvCursor::rewind, "count"_a, "sequence"_a = 0, "Forgets the last tokens.")
      .def("reset", &KvCursor::reset);
}

}  // namespace

void bindLayers(nb::module_& module) {
  bindCache(module);
  module.def(
      "rms_norm",
      [](const Value& x, const AnyArgument& weight, double epsilon) {
        return rms_norm(x, argumentFrom(weight), {epsilon}, callerLine());
      },
      "x"_a, "weight"_a, nb::kw_only(), "epsilon"_a = RmsNormOptions().epsilon,
      "`x / sqrt(mean(x * x) + epsilon) * weight`, over the last axis.");
  module.def(
      "gated_mlp",
      [](const Value& x, const AnyArgument& gate, const AnyArgument& up, const AnyArgument& down,
         const std::string& activation) {
        return gated_mlp(x, argumentFrom(gate), argumentFrom(up), argumentFrom(down), {activation},
                         callerLine());
      },
      "x"_a, "gate"_a, "up"_a, "down"_a, nb::kw_only(),
      "activation"_a = GatedMlpOptions().activation,
      "`down(activation(gate(x)) * up(x))`. Each weight is [outputs, inputs].");
  module.def(
      "rotary_embedding",
      [](const Value& x, Count headSize, double base, Count start) {
        return rotary_embedding(x, headSize, {base, start}, callerLine());
      },
      "x"_a, "head_size"_a, nb::kw_only(), "base"_a = RotaryEmbeddingOptions().base, "start"_a = 0,
      "Rotates each head of `x`, which is [batch, tokens, heads * head_size], as Llama does.");
  module.def(
      "attention",
      [](const Value& query, const Value& key, const Value& value, Count headSize, bool causal,
         std::optional<double> base, const std::optional<KvCache>& cache,
         const std::vector<double>& frequencies, std::optional<double> scale,
         std::optional<Count> window, const std::optional<Value>& length,
         const std::optional<Value>& mask) {
        return attention(query, key, value, headSize,
                         {causal, base, cache, frequencies, scale, window, length, mask},
                         callerLine());
      },
      "query"_a, "key"_a, "value"_a, "head_size"_a, nb::kw_only(), "causal"_a = true,
      "rotary_base"_a = nb::none(), "cache"_a = nb::none(), "rotary_frequencies"_a = nb::tuple(),
      "scale"_a = nb::none(), "window"_a = nb::none(), "length"_a = nb::none(),
      "mask"_a = nb::none(),
      "Multi-head attention, without the projections. `query` and the result are [batch, tokens, "
      "heads * head_size]. `key` and `value` may have fewer heads.");
}

}  // namespace milane::python
