#include "models/decoder.h"

#include <fmt/ranges.h>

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

Decoder::Decoder(Graph graph, Config config, Weights weights, KvRoom room, std::int64_t tokens)
    : graph(graph),
      config(std::move(config)),
      all_(weights),
      body_(weights),
      room_(room),
      tokens_(this->graph.input("tokens", int32, {1, tokens})) {}

void Decoder::findBody(const std::string& name) {
  for (const char* prefix :
       {"model", "transformer", "language_model.model", "model.language_model"}) {
    if (all_.scope(prefix).contains(name)) body_ = all_.scope(prefix);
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

KvCache Decoder::cache(std::int64_t layers, std::int64_t width, Where where) {
  return {graph,
          cacheName,
          {.layers = layers, .width = width, .room = room_, .tokens = tokens_.shape()[1]},
          where};
}

Value Decoder::project(const Value& x, const std::string& name, std::int64_t outputs, bool hasBias,
                       Where where) {
  const Tensor matrix = weight(name + ".weight", {outputs, x.shape().back()});
  const Argument bias =
      hasBias ? Argument(weight(name + ".bias", {matrix.shape()[0]})) : Argument();
  return linear(x, matrix, {.bias = bias}, where).named(name.substr(name.rfind('.') + 1));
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
  body_ = all_.contains("language_model.lm_head.weight") ? all_.scope("language_model") : all_;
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
