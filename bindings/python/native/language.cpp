// Checkpoints, adapters and generation.
#include "milane/language.h"

#include <fmt/format.h>

#include "calls.h"
#include "module.h"
#include "options.h"
#include "support/on_exit.h"

namespace milane::python {
namespace {

using Count = std::int64_t;

Tokens tokensFrom(const AnyArray& tokens) {
  return tokensOf({{"tokens", tensorFrom(tokens, Use::thisCall)}});
}

/// Another thread may change the original while a call is without the GIL.
Adapter snapshotOf(const Adapter& adapter) { return adapter; }

void bindAdapter(nb::module_& module) {
  nb::class_<Adapter>(module, "Adapter", "A LoRA: each adapted matrix is W + alpha / rank * B A.")
      .def(
          "__init__",
          [](Adapter* self, const Path& folder) { new (self) Adapter(Adapter::open(folder)); },
          "folder"_a, "Opens one that PEFT or milane wrote.")
      .def_ro("rank", &Adapter::rank)
      .def_ro("alpha", &Adapter::alpha)
      .def_prop_rw(
          "weights", [](const Adapter& self) { return arraysFrom(self.weights); },
          [](Adapter& self, const AnyArrays& arrays) {
            self.weights = tensorsFrom(arrays, Use::later);
          },
          "Each A and B, by its name in PEFT and as a parameter.")
      .def("save", &Adapter::save, "folder"_a);
}

void bindCheckpoint(nb::module_& module) {
  nb::class_<Checkpoint>(module, "Checkpoint",
                         "A Llama, Qwen, Gemma 3 or GPT-2, as a folder from Hugging Face.")
      .def(
          "__init__",
          [](Checkpoint* self, const Path& folder, std::optional<Count> context, Count chunk,
             std::optional<Count> pinned) {
            patiently([&] { new (self) Checkpoint(folder, {context, chunk, pinned}); });
          },
          "folder"_a, nb::kw_only(), "context"_a = nb::none(),
          "chunk"_a = CheckpointOptions().chunk, "pinned"_a = nb::none(),
          "The cache holds `context` tokens, and a prompt is read `chunk` at a time. With "
          "`pinned`, "
          "a full cache slides, and keeps so many first tokens.")
      .def_static("is_one", Checkpoint::isOne, "folder"_a)
      .def(
          "program",
          [](const Checkpoint& self) { return patiently([&] { return self.program(); }, &self); },
          "The functions `prefill` and `decode`.")
      .def(
          "compress",
          [](Checkpoint& self, nb::kwargs given) {
            Keywords keywords(std::move(given));
            const CompressOptions options = keywords.compressOptions();
            keywords.finish();
            patiently([&] { self.compress(options); }, &self);
          },
          "Compresses its weights. It takes the options of `milane.compress`.")
      .def(
          "new_adapter",
          [](const Checkpoint& self, const std::vector<std::string>& targets, Count rank,
             double alpha, std::uint64_t seed) {
            return patiently([&] { return self.newAdapter({targets, rank, alpha, seed}); }, &self);
          },
          nb::kw_only(), "targets"_a = nb::tuple(), "rank"_a = AdapterOptions().rank,
          "alpha"_a = AdapterOptions().alpha, "seed"_a = 0,
          "One that changes nothing yet, by default for the queries and the values.")
      .def(
          "loss",
          [](const Checkpoint& self, const Adapter& given, Count length) {
            const Adapter adapter = snapshotOf(given);
            return patiently([&] { return self.loss(adapter, length); }, &self);
          },
          "adapter"_a, "length"_a,
          "For a Trainer: the mean cross entropy of `tokens` and `labels`, both [1, length].")
      .def(
          "bake",
          [](Checkpoint& self, const Adapter& given, bool merges) {
            const Adapter adapter = snapshotOf(given);
            patiently([&] { self.bake(adapter, merges); }, &self);
          },
          "adapter"_a, nb::kw_only(), "merge"_a = true, "Puts `adapter` into both functions.");
}

/// Does `work` with a line on the terminal for a text that takes several runs to read.
template <class Work>
auto reading(LanguageModel& text, const Work& work) {
  return patiently(
      [&] {
        tools::Progress progress;
        const OnExit detach([&] { text.onProgress = {}; });
        text.onProgress = [&](Count read) { progress.show(fmt::format("Read {} tokens", read)); };
        return work();
      },
      &text);
}

void bindLanguageModel(nb::module_& module) {
  using Self = LanguageModel&;
  nb::class_<LanguageModel>(module, "LanguageModel",
                            "One text that a compiled checkpoint reads and continues.")
      .def(
          "__init__",
          [](LanguageModel* self, const ReportedModel& model) {
            patiently([&] { new (self) LanguageModel(model, warn); });
          },
          "model"_a)
      .def(
          "feed",
          [](Self self, const AnyArray& given) {
            const Tokens tokens = tokensFrom(given);
            const std::vector<float> logits = patiently([&] { return self.feed(tokens); }, &self);
            return arrayFrom(Tensor({std::ssize(logits)}, logits));
          },
          "tokens"_a, "Adds tokens to the text, and returns the logits of the next.")
      .def(
          "generate",
          [](Self self, const AnyArray& prompt, Count count, double temperature, Count topK,
             double topP, std::uint64_t seed,
             const std::optional<std::function<std::optional<bool>(int)>>& onToken) {
            const Tokens tokens = tokensFrom(prompt);
            GenerateOptions options{count, temperature, topK, topP, seed};
            options.onToken = [&](std::int32_t token, std::span<const float>) {
              return !onToken || (*onToken)(token).value_or(true);
            };
            return patiently([&] { return self.generate(tokens, options); }, &self);
          },
          "prompt"_a, "count"_a = GenerateOptions().count, nb::kw_only(), "temperature"_a = 0.0,
          "top_k"_a = 0, "top_p"_a = 1.0, "seed"_a = 0, "on_token"_a = nb::none(),
          "Adds `prompt`, and returns up to `count` new tokens. The last is not added, so start "
          "the "
          "next prompt with it. `on_token` hears each, and may return False to stop.")
      .def(
          "perplexity",
          [](Self self, const AnyArray& given) {
            const Tokens tokens = tokensFrom(given);
            return reading(self, [&] { return self.perplexity(tokens); });
          },
          "tokens"_a, "How well it predicts them; lower is better. It starts a new text.")
      .def_prop_ro("length",
                   [](Self self) { return patiently([&] { return self.length(); }, &self); })
      .def(
          "rewind", [](Self self, Count count) { patiently([&] { self.rewind(count); }, &self); },
          "count"_a, "Takes back the last tokens.")
      .def("reset", [](Self self) { patiently([&] { self.reset(); }, &self); });
}

}  // namespace

void bindLanguage(nb::module_& module) {
  bindAdapter(module);
  bindCheckpoint(module);
  bindLanguageModel(module);
}

}  // namespace milane::python
