#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

#include "milane/session.h"
#include "models/interface.h"
#include "models/sampling.h"
#include "support/diagnostics.h"

namespace milane {
namespace {

using namespace models;
using Logits = std::span<const float>;

[[noreturn]] void failNoLanguageModel() {
  Diagnostic error = makeError(
      {}, Code::badInput,
      "this model was not compiled from a checkpoint into a folder, with both of its functions");
  error.fix = "`milane compile CHECKPOINT -o DIR` makes one";
  fail(std::move(error));
}

Shape shapeOf(const std::vector<Port>& ports, const std::string& name, std::size_t rank) {
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end() || port->shape.size() != rank || std::ranges::min(port->shape) < 1)
    failNoLanguageModel();
  return port->shape;
}

Tokens numbersIn(const Metadata& metadata, std::string_view key) {
  Tokens numbers;
  const auto entry = metadata.find(key);
  for (llvm::StringRef rest = entry == metadata.end() ? llvm::StringRef() : entry->second;
       !rest.empty(); rest = rest.split(',').second) {
    if (rest.split(',').first.getAsInteger(10, numbers.emplace_back())) failNoLanguageModel();
  }
  return numbers;
}

Model prefillOf(const Model& model) {
  const std::vector<std::string> functions = model.functions();
  if (!model.metadata().contains(architectureKey) ||
      std::ranges::count(functions, prefillName) == 0 ||
      std::ranges::count(functions, decodeName) == 0) {
    failNoLanguageModel();
  }
  return model.select(prefillName);
}

KvRoom roomOf(const Model& model) {
  const Tokens pinned = numbersIn(model.metadata(), pinnedKey);
  KvRoom room{shapeOf(model.inputs(), cacheName + "_keys", 4).back()};
  if (!pinned.empty()) room.pinned = pinned.front();
  return room;
}

double logSumExp(Logits logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

}  // namespace

struct LanguageModel::Impl {
  Impl(const Model& prefill, WarningHandler handler)
      : session(prefill),
        cursor(cacheName, roomOf(prefill)),
        chunk(shapeOf(prefill.inputs(), "tokens", 2).back()),
        vocabulary(shapeOf(prefill.outputs(), "logits", 3).back()),
        endTokens(numbersIn(prefill.metadata(), endTokensKey)),
        onWarning(std::move(handler)) {}

  void requireKnown(std::span<const std::int32_t> tokens) const {
    for (const std::int32_t token : tokens) {
      if (token >= 0 && token < vocabulary) continue;
      fail({}, Code::badInput, "the model's tokens are 0 to {}, so it has no {}", vocabulary - 1,
           token);
    }
  }

  /// `visit` gets the place of each token, and the logits after it.
  void read(std::span<const std::int32_t> tokens,
            const std::function<void(std::int64_t)>& onProgress,
            const std::function<void(std::int64_t, Logits)>& visit) {
    if (tokens.empty()) fail({}, Code::badInput, "there must be at least one token to read");
    requireKnown(tokens);
    cursor.requireRoom(std::ssize(tokens));
    for (std::int64_t done = 0; done < std::ssize(tokens);) {
      const std::int64_t count = std::min(chunk, std::ssize(tokens) - done);
      KvCursor next = cursor;
      const Tensors inputs = inputsFor(tokens.subspan(done, count), count == 1 ? 1 : chunk, next);
      const auto once = [&](const Diagnostic& warning) {
        if (warnings.insert(warning.code).second) deliver(warning, onWarning);
      };
      const Tensor result = session.select(count == 1 ? decodeName : prefillName)
                                .run(inputs, once)
                                .at("logits")
                                .to(fp32);
      if (result.size() < count * vocabulary) failNoLanguageModel();
      cursor = next;
      for (std::int64_t row = 0; row < count; ++row, ++done) {
        const Logits logits(
            reinterpret_cast<const float*>(result.bytes().data()) + row * vocabulary, vocabulary);
        if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }))
          failNotFinite(done);
        visit(done, logits);
      }
      if (onProgress) onProgress(done);
    }
  }

  [[noreturn]] static void failNotFinite(std::int64_t place) {
    Diagnostic error = makeError({}, Code::fp16Overflow,
                                 "the logits after token {} of these are not finite", place + 1);
    error.fix = "compile the model with such tokens, through --inputs";
    fail(std::move(error));
  }

  Session session;
  KvCursor cursor;
  std::int64_t chunk, vocabulary;
  Tokens endTokens;
  WarningHandler onWarning;
  /// The codes that it has heard.
  std::set<std::string> warnings;
};

LanguageModel::LanguageModel(const Model& model, WarningHandler onWarning)
    : impl_(std::make_unique<Impl>(prefillOf(model), std::move(onWarning))) {}
LanguageModel::LanguageModel(LanguageModel&&) noexcept = default;
LanguageModel& LanguageModel::operator=(LanguageModel&&) noexcept = default;
LanguageModel::~LanguageModel() = default;

std::vector<float> LanguageModel::feed(std::span<const std::int32_t> tokens) {
  std::vector<float> last;
  impl_->read(tokens, onProgress, [&](std::int64_t place, Logits logits) {
    if (place + 1 == std::ssize(tokens)) last.assign(logits.begin(), logits.end());
  });
  return last;
}

Tokens LanguageModel::generate(std::span<const std::int32_t> prompt,
                               const GenerateOptions& options) {
  Sampler sample(options);
  impl_->cursor.requireRoom(std::ssize(prompt) +
                            std::clamp<std::int64_t>(options.count - 1, 0, INT32_MAX));
  Tokens made;
  for (std::vector<float> logits = feed(prompt); std::ssize(made) < options.count;) {
    const std::int32_t token = made.emplace_back(sample(logits));
    const bool goesOn = !options.onToken || options.onToken(token, logits);
    if (!goesOn || std::ssize(made) == options.count ||
        std::ranges::count(impl_->endTokens, token) > 0)
      break;
    impl_->read({&token, 1}, {},
                [&](std::int64_t, Logits next) { std::ranges::copy(next, logits.begin()); });
  }
  return made;
}

double LanguageModel::perplexity(std::span<const std::int32_t> tokens) {
  if (tokens.size() < 2)
    fail({}, Code::badInput, "perplexity needs at least 2 tokens, not {}", tokens.size());
  impl_->requireKnown(tokens);
  reset();
  double loss = 0;
  impl_->read(tokens.first(tokens.size() - 1), onProgress, [&](std::int64_t place, Logits logits) {
    loss += logSumExp(logits) - logits[tokens[place + 1]];
  });
  return std::exp(loss / static_cast<double>(tokens.size() - 1));
}

std::int64_t LanguageModel::length() const { return impl_->cursor.length(); }
void LanguageModel::rewind(std::int64_t count) { impl_->cursor.rewind(count); }
void LanguageModel::reset() { impl_->cursor.reset(); }

Tokens tokensOf(const Tensors& arrays) {
  const auto found = arrays.find("tokens");
  if (found == arrays.end()) fail({}, Code::badInput, "there is no array 'tokens'");
  const Tensor& tokens = found->second;
  const Shape& shape = tokens.shape();
  if (tokens.size() == 0 || (tokens.size() > 1 && std::ranges::max(shape) != tokens.size())) {
    fail({}, Code::badInput, "'tokens' must be one text of one or more tokens, but has shape {}",
         shape);
  }
  if (tokens.dtype() == DType::string || tokens.to(int32).to(tokens.dtype()) != tokens) {
    fail({}, Code::badInput, "'tokens' must hold integers");
  }
  return tokens.values<std::int32_t>();
}

}  // namespace milane
