// Language models: from a Hugging Face checkpoint to generated tokens. docs/language-models.md is
// the guide.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "milane/adapter.h"
#include "milane/compress.h"
#include "milane/export.h"
#include "milane/graph.h"
#include "milane/model.h"

namespace milane {

using Tokens = std::vector<std::int32_t>;

struct CheckpointOptions {
  /// How many tokens the KV cache holds. Every run reads all of it. By default 512, or the model's
  /// own limit if that is less.
  std::optional<std::int64_t> context{};
  /// How many tokens `prefill` takes in one run, if the context has room for them.
  std::int64_t chunk = 64;
  /// Makes the cache slide, as in KvRoom.
  std::optional<std::int64_t> pinned{};
};

/// A Llama, Qwen2, Qwen3, Gemma 3 or GPT-2, as a folder with `config.json` and safetensors.
class MILANE_API Checkpoint {
 public:
  /// Throws Error, which names any architecture or setting that it cannot build.
  explicit Checkpoint(const std::filesystem::path& folder, const CheckpointOptions& options = {});
  Checkpoint(Checkpoint&&) noexcept;
  Checkpoint& operator=(Checkpoint&&) noexcept;
  ~Checkpoint();

  /// It has a `config.json`, and is no other kind of model.
  static bool isOne(const std::filesystem::path& folder);

  /// The functions `prefill` and `decode`. Each takes `tokens` and the inputs of the KvCache `kv`,
  /// and gives the `logits` after each token.
  const Program& program() const { return program_; }

  /// `options`, with what `compile` or `compileForPackage` needs for this program: the metadata
  /// that a LanguageModel reads, and inputs to measure on. Each of `options.inputs` holds `tokens`,
  /// of any length. With none, they are made up.
  CompileOptions prepare(CompileOptions options = {}) const;

  /// Compresses the weights of `program` and of `loss`, as `milane::compress` would, but for those
  /// of an adapter that is not merged. Each of `options.inputs` holds `tokens`, of any length.
  void compress(const CompressOptions& options);

  /// One that changes nothing yet.
  Adapter newAdapter(const AdapterOptions& options = {}) const;
  /// For a Trainer: the mean cross entropy, with the weights of `adapter` as the only parameters.
  /// It takes `tokens` and `labels`, both int32 [1, length]. A label is the token that should come
  /// next, or -100 for any.
  Value loss(const Adapter& adapter, std::int64_t length) const;
  /// Puts `adapter` into both functions, in place of any earlier one. Merged, it costs nothing to
  /// run, but must come before `compress`.
  void bake(const Adapter& adapter, bool merges = true);

 private:
  struct MILANE_PRIVATE Facts;
  std::unique_ptr<Facts> facts_;
  Program program_;
};

/// `compile(checkpoint.program(), checkpoint.prepare(options))`.
MILANE_API Model compile(const Checkpoint& checkpoint, const CompileOptions& options = {});

struct GenerateOptions {
  /// The most new tokens. It stops early after an end token.
  std::int64_t count = 20;
  /// 0 takes the likeliest token. Above that, tokens are drawn, and more boldly the higher it is.
  double temperature = 0;
  /// Draws among so many likeliest tokens; 0 for all.
  std::int64_t topK = 0;
  /// And among the fewest of those that together have this probability.
  double topP = 1;
  std::uint64_t seed = 0;
  /// Gets each new token, with the logits that it was chosen from. Returning false stops.
  std::function<bool(std::int32_t token, std::span<const float> logits)> onToken{};
};

/// One text that a compiled checkpoint reads and continues. One thread may use it at a time.
class MILANE_API LanguageModel {
 public:
  /// Throws Error unless `model` was compiled from a Checkpoint.
  explicit LanguageModel(const Model& model, WarningHandler onWarning = {});
  LanguageModel(LanguageModel&&) noexcept;
  LanguageModel& operator=(LanguageModel&&) noexcept;
  ~LanguageModel();

  /// Hears how many tokens of a call have been read.
  std::function<void(std::int64_t)> onProgress;

  /// Adds one or more tokens to the text, and returns the logits of the next. If they do not all
  /// fit, throws Error and adds none.
  std::vector<float> feed(std::span<const std::int32_t> tokens);
  /// Adds `prompt`, and continues it. The last new token is not added, so start the next prompt
  /// with it. Throws Error at once unless there is room for all the others.
  Tokens generate(std::span<const std::int32_t> prompt, const GenerateOptions& options = {});
  /// Of each of two or more `tokens` but the first, after those before it. It starts a new text.
  double perplexity(std::span<const std::int32_t> tokens);

  /// How many tokens the text has.
  std::int64_t length() const;
  /// Takes back the last `count`, as in KvCursor.
  void rewind(std::int64_t count);
  void reset();

 private:
  struct MILANE_PRIVATE Impl;
  std::unique_ptr<Impl> impl_;
};

/// The array `tokens` of `arrays`: integers along one axis, with any others of size 1. Throws
/// Error.
MILANE_API Tokens tokensOf(const Tensors& arrays);

}  // namespace milane
