#include "models/decoder.h"

#include <fmt/ranges.h>

#include "ir/tensor/deferred.h"
#include "models/interface.h"

namespace milane::models {
namespace {

/// The most channels that a layer may have on the ANE.
constexpr std::int64_t mostRows = 65536;

/// Equal runs of rows. The head and the embedding are cut alike, so that they can share each part.
std::vector<Tensor> partsOf(const Tensor& table) {
  const std::int64_t rows = table.shape()[0];
  const std::int64_t count = (rows + mostRows - 1) / mostRows;
  const std::size_t rowBytes = table.bytes().size() / rows;
  std::vector<Tensor> parts;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t first = rows * i / count, length = rows * (i + 1) / count - first;
    parts.push_back(Tensor::view(table.dtype(), {length, table.shape()[1]},
                                 table.bytes().subspan(first * rowBytes, length * rowBytes),
                                 std::make_shared<Tensor>(table)));
  }
  return parts;
}

}  // namespace

Decoder::Decoder(const Graph& graph, Blueprint& blueprint, std::optional<KvRoom> room,
                 std::int64_t tokens)
    : graph(graph),
      config(blueprint.config),
      blueprint_(blueprint),
      body_(blueprint.weights),
      room_(room),
      tokens_(this->graph.input("tokens", int32, {1, tokens})) {}

void Decoder::findBody(const std::string& name) {
  for (const char* prefix : bodyNames) {
    if (blueprint_.weights.scope(prefix).contains(name)) body_ = blueprint_.weights.scope(prefix);
  }
}

Tensor Decoder::weight(const std::string& name, const Shape& shape) const {
  Tensor found = body_[name];
  const auto agrees = [](std::int64_t size, std::int64_t wanted) {
    return size > 0 && (wanted == unknownSize || size == wanted);
  };
  if (!std::ranges::equal(found.shape(), shape, agrees)) {
    config.refuse(fmt::format(
        "by these settings '{}' has shape {}, where -1 is any size, but the checkpoint has {}",
        name, shape, found.shape()));
  }
  if (found.dtype() != DType::bf16 && found.dtype() != fp16 && found.dtype() != fp32) {
    config.refuse(fmt::format("'{}' is {}, and milane builds only from bf16, fp16 or fp32", name,
                              toString(found.dtype())));
  }
  return found;
}

Value Decoder::embed(const std::string& name, std::int64_t width, Where where) {
  findBody(name + ".weight");
  table_ = weight(name + ".weight", {unknownSize, width});
  const auto body = [&] {
    const std::vector<Tensor> parts = partsOf(table_);
    Value rows;
    std::int64_t first = 0;
    for (const Tensor& part : parts) {
      // The first and the last part take what is beyond them, so that such a token fails the run.
      Value row = tokens_ - first;
      if (first > 0) row = maximum(row, 0);
      if (&part != &parts.back()) row = minimum(row, part.shape()[0] - 1);
      const Value found = gather(graph.constant(part, fp16), row);
      rows = first == 0 ? found : select(expand_dims(tokens_ >= first, {-1}), found, rows);
      first += part.shape()[0];
    }
    return cast(rows, fp32);
  };
  return graph.scope("embedding", body, where);
}

std::optional<KvCache> Decoder::cache(std::int64_t layers, std::int64_t width, Where where) {
  const std::int64_t tokens = tokens_.shape()[1];
  if (!room_) {
    positions_ = graph.constant(Tensor({1, tokens}, ir::iota(tokens)).to(int32));
    return std::nullopt;
  }
  KvCache cache(graph, cacheName,
                {.layers = layers, .width = width, .room = *room_, .tokens = tokens}, where);
  positions_ = cache.positions();
  return cache;
}

Value Decoder::project(const Value& x, const std::string& name, std::int64_t outputs, bool hasBias,
                       Where where) {
  const Shape& shape = blueprint_.matrices[name] = {outputs, x.shape().back()};
  Tensor matrix =
      isTransposed
          ? ir::transposed(ir::defer(weight(name + ".weight", {shape[1], outputs})), Shape{1, 0})
          : weight(name + ".weight", shape);
  Adaptation& adaptation = blueprint_.adaptation;
  const Adaptation::Pair* pair = adaptation.find(name);
  const bool isMerged = pair && adaptation.use == Adaptation::Use::merged;
  if (isMerged) matrix = adaptation.merged(name, matrix);
  const Argument bias = hasBias ? Argument(weight(name + ".bias", {outputs})) : Argument();
  const std::string own = name.substr(name.rfind('.') + 1);
  Value y = linear(x, matrix, {.bias = bias}, where).named(own);
  if (!pair || isMerged) return y;
  const bool isTrained = adaptation.use == Adaptation::Use::trained;
  const Value a =
      isTrained ? graph.parameter(pair->nameOfA, pair->a, where) : graph.constant(pair->a, where);
  const Value b =
      isTrained ? graph.parameter(pair->nameOfB, pair->b, where) : graph.constant(pair->b, where);
  const Value narrow = linear(x, a, {}, where).named(own + "_lora_a");
  return y + linear(narrow * adaptation.scale, b, {}, where).named(own + "_lora_b");
}

Value Decoder::activate(const Value& x, std::string_view key, std::string_view byDefault) const {
  const std::string name = config.text(key, byDefault);
  if (name == "silu" || name == "swish") return silu(x);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh")
    return gelu(x, {.mode = "TANH_APPROXIMATION"});
  config.require(name == "gelu" || name == "relu", key);
  return name == "gelu" ? gelu(x) : relu(x);
}

Value Decoder::logits(const Value& x, bool isTiedByDefault, Where where) {
  const bool isTied = config.flag("tie_word_embeddings", isTiedByDefault);
  const Weights& all = blueprint_.weights;
  body_ = all.contains("language_model.lm_head.weight") ? all.scope("language_model") : all;
  const Tensor head = isTied && !body_.contains("lm_head.weight")
                          ? table_
                          : weight("lm_head.weight", table_.shape());
  if (isTied && head != table_) {
    config.refuse("tie_word_embeddings is true, but 'lm_head.weight' differs from the embedding");
  }
  const auto body = [&] {
    std::vector<Value> parts;
    for (const Tensor& part : partsOf(isTied ? table_ : head)) parts.push_back(linear(x, part));
    return concat(parts, -1);
  };
  return graph.scope("head", body, where);
}

std::vector<bool> listedSlidingLayers(const Config& config, std::int64_t layers) {
  std::vector<bool> slides;
  for (const std::string& kind : config.texts("layer_types")) {
    slides.push_back(kind == "sliding_attention");
    config.require(slides.back() || kind == "full_attention", "layer_types");
  }
  config.require(slides.empty() || std::ssize(slides) == layers, "layer_types");
  return slides;
}

}  // namespace milane::models
