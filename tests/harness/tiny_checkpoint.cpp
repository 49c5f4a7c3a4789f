#include "harness/tiny_checkpoint.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include <fmt/format.h>

#include "harness/checks.h"
#include "milane/weights.h"

namespace milane::test {
namespace {

double tanhGelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void addTo(Row& x, const Row& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += y[i];
}

}  // namespace

TinyCheckpoint::TinyCheckpoint(std::string type, int vocabulary)
    : type_(std::move(type)), isGpt2_(type_ == "gpt2"), isGemma_(type_ == "gemma3_text") {
  const auto add = [&](const std::string& name, const Shape& shape, double scale, double mean = 0) {
    Row values = seededTensor(fp32, shape, weights.size() + 1).values<double>();
    for (double& value : values) value = mean + value * scale;
    weights[name] = Tensor(shape, values).to(DType::bf16);
  };
  const auto addNorm = [&](const std::string& name, int size = width) {
    add(name + ".weight", {size}, 0.3, isGemma_ ? 0 : 1);
    if (isGpt2_) add(name + ".bias", {size}, 0.2);
  };
  const auto addDense = [&](const std::string& name, int inputs, int outputs,
                            bool hasBias = false) {
    add(name + ".weight", isGpt2_ ? Shape{inputs, outputs} : Shape{outputs, inputs},
        1.5 / std::sqrt(inputs));
    if (hasBias || isGpt2_) add(name + ".bias", {outputs}, 0.2);
  };
  add(isGpt2_ ? "wte.weight" : "model.embed_tokens.weight", {vocabulary, width}, 0.5);
  addNorm(isGpt2_ ? "ln_f" : "model.norm");
  if (isGpt2_) add("wpe.weight", {positions, width}, 1);
  if (type_ == "llama") addDense("lm_head", width, vocabulary);
  for (int i = 0; i < layers; ++i) {
    attentions.push_back({.frequencies = isGpt2_ ? Row() : frequenciesOf(headSize, 10000)});
    const std::string layer = fmt::format("{}.{}.", isGpt2_ ? "h" : "model.layers", i);
    if (isGpt2_) {
      for (const char* name : {"ln_1", "ln_2"}) addNorm(layer + name);
      addDense(layer + "attn.c_attn", width, 3 * width);
      addDense(layer + "attn.c_proj", width, width);
      addDense(layer + "mlp.c_fc", width, 4 * width);
      addDense(layer + "mlp.c_proj", 4 * width, width);
      continue;
    }
    for (const char* name : {"input", "post_attention", "pre_feedforward", "post_feedforward"})
      addNorm(layer + name + "_layernorm");
    for (const std::string part : {"q", "k", "v"}) {
      const std::string name = fmt::format("{}self_attn.{}", layer, part);
      addDense(name + "_proj", width, part == "q" ? width : width / 2, type_ == "qwen2");
      if (part != "v" && (isGemma_ || type_ == "qwen3")) addNorm(name + "_norm", headSize);
    }
    addDense(layer + "self_attn.o_proj", width, width);
    for (const char* name : {"mlp.gate_proj", "mlp.up_proj"}) addDense(layer + name, width, 48);
    addDense(layer + "mlp.down_proj", 48, width);
    if (isGemma_) attentions.back().scale = 1.0 / 16;
  }
}

const std::filesystem::path& TinyCheckpoint::save(const std::string& members) const {
  saveSafetensors(weights, folder_ / "model.safetensors");
  const char* usual =
      isGpt2_ ? R"("n_embd": 32, "n_head": 4, "n_layer": 2, "n_positions": 64)"
              : R"("hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2,
                   "head_dim": 8, "num_hidden_layers": 2, "intermediate_size": 48,
                   "max_position_embeddings": 64)";
  folder_.write("config.json",
                fmt::format(R"({{"model_type": "{}", "tie_word_embeddings": {}, {}{}{}}})", type_,
                            type_ != "llama", usual, members.empty() ? "" : ", ", members));
  return folder_.path();
}

Row TinyCheckpoint::norm(Row x, const std::string& name) const {
  const Row gains = weights.at(name + ".weight").values<double>();
  const auto size = std::ssize(gains);
  for (auto part = x.begin(); part != x.end(); part += size) {
    const double mean = isGpt2_ ? std::accumulate(part, part + size, 0.0) / size : 0;
    const double spread = std::inner_product(part, part + size, part, 0.0) / size - mean * mean;
    for (int i = 0; i < size; ++i) {
      part[i] =
          (part[i] - mean) / std::sqrt(spread + (isGpt2_ ? 1e-5 : 1e-6)) * (gains[i] + isGemma_);
    }
  }
  if (isGpt2_) addTo(x, weights.at(name + ".bias").values<double>());
  return x;
}

Row TinyCheckpoint::dense(const Row& x, const std::string& name) const {
  const Tensor& weight = weights.at(name + ".weight");
  Row y = isGpt2_ ? Row(weight.shape()[1]) : projected(x, weight);
  if (isGpt2_) {
    const Row all = weight.values<double>();
    for (std::size_t i = 0; i < all.size(); ++i) y[i % y.size()] += x[i / y.size()] * all[i];
  }
  if (weights.contains(name + ".bias")) addTo(y, weights.at(name + ".bias").values<double>());
  return y;
}

void TinyCheckpoint::applyLayer(Rows& rows, int layer) const {
  const auto own = [&](const char* name) {
    return fmt::format("{}.{}.{}", isGpt2_ ? "h" : "model.layers", layer, name);
  };
  Rows q, k, v;
  for (const Row& row : rows) {
    if (isGpt2_) {
      const Row all = dense(norm(row, own("ln_1")), own("attn.c_attn"));
      for (auto at = all.begin(); Rows * part : {&q, &k, &v})
        part->emplace_back(at, at + width), at += width;
      continue;
    }
    const Row h = norm(row, own("input_layernorm"));
    q.push_back(dense(h, own("self_attn.q_proj")));
    k.push_back(dense(h, own("self_attn.k_proj")));
    v.push_back(dense(h, own("self_attn.v_proj")));
    if (!weights.contains(own("self_attn.q_norm.weight"))) continue;
    q.back() = norm(q.back(), own("self_attn.q_norm"));
    k.back() = norm(k.back(), own("self_attn.k_norm"));
  }
  const Rows mixed = attentions[layer](q, k, v);
  for (std::size_t t = 0; t < rows.size(); ++t) {
    Row h = dense(mixed[t], own(isGpt2_ ? "attn.c_proj" : "self_attn.o_proj"));
    addTo(rows[t], isGemma_ ? norm(h, own("post_attention_layernorm")) : h);
    h = norm(rows[t], own(isGpt2_    ? "ln_2"
                          : isGemma_ ? "pre_feedforward_layernorm"
                                     : "post_attention_layernorm"));
    Row gate = dense(h, own(isGpt2_ ? "mlp.c_fc" : "mlp.gate_proj"));
    const Row up = isGpt2_ ? Row(gate.size(), 1) : dense(h, own("mlp.up_proj"));
    for (std::size_t i = 0; i < gate.size(); ++i) {
      gate[i] =
          up[i] * (isGpt2_ || isGemma_ ? tanhGelu(gate[i]) : gate[i] / (1 + std::exp(-gate[i])));
    }
    h = dense(gate, own(isGpt2_ ? "mlp.c_proj" : "mlp.down_proj"));
    addTo(rows[t], isGemma_ ? norm(h, own("post_feedforward_layernorm")) : h);
  }
}

Rows TinyCheckpoint::logits(const Tokens& tokens) const {
  const Tensor& table = weights.at(isGpt2_ ? "wte.weight" : "model.embed_tokens.weight");
  const Rows words = rowsOf(table);
  Rows rows;
  for (const int token : tokens) {
    Row& row = rows.emplace_back(words[token]);
    if (isGpt2_) addTo(row, rowsOf(weights.at("wpe.weight"))[rows.size() - 1]);
    for (double& each : row) each *= isGemma_ ? std::sqrt(width) : 1;
  }
  for (int i = 0; i < layers; ++i) applyLayer(rows, i);
  for (Row& row : rows) {
    row = projected(norm(row, isGpt2_ ? "ln_f" : "model.norm"),
                    type_ == "llama" ? weights.at("lm_head.weight") : table);
  }
  return rows;
}

Tokens someTokens(int count) {
  Tokens tokens(count);
  for (int i = 0; i < count; ++i) tokens[i] = (i * i * 7 + i * 11 + 3) % 50;
  return tokens;
}

}  // namespace milane::test
