// GPT-2, from the config.json and the weights in a Hugging Face folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>

#include <milane/milane.h>

struct Gpt2 {
  explicit Gpt2(const std::filesystem::path& folder) : all(milane::Weights::open(folder)) {
    std::ostringstream text;
    if (!(text << std::ifstream(folder / "config.json").rdbuf())) {
      throw std::runtime_error("cannot read " + (folder / "config.json").string());
    }
    const auto setting = [json = text.str()](const std::string& key, const char* byDefault) {
      const std::regex pattern('"' + key + R"("\s*:\s*"?([-+.\w]+))");
      std::smatch match;
      return std::regex_search(json, match, pattern) ? match.str(1) : byDefault;
    };
    if (setting("activation_function", "gelu_new") != "gelu_new" ||
        setting("scale_attn_weights", "true") != "true" ||
        setting("scale_attn_by_inverse_layer_idx", "false") != "false") {
      throw std::runtime_error("config.json asks for another activation or attention than GPT-2's");
    }
    std::istringstream numbers(setting("n_layer", "12") + " " + setting("n_head", "12") + " " +
                               setting("layer_norm_epsilon", "1e-5"));
    if (!(numbers >> layers >> heads >> epsilon) || layers < 1 || heads < 1 || width % heads != 0) {
      throw std::runtime_error("config.json has a bad n_layer, n_head or layer_norm_epsilon");
    }
  }

  /// From one `token` and its `position` to the `logits` of the next, less their mean. The keys and
  /// values of `window` tokens are kept in states.
  milane::Graph graph(std::int64_t window) const {
    milane::Graph g;
    const auto table = [&](const milane::Tensor& rows) {
      return g.constant(rows.to(milane::fp32));
    };
    auto x = gather(table(body["wte.weight"]), g.input("token", milane::int32, {1, 1})) +
             gather(table(body["wpe.weight"]), g.input("position", milane::int32, {1, 1}));
    for (int i = 0; i < layers; ++i) {
      const std::string name = "h" + std::to_string(i);
      const auto w = body.scope("h." + std::to_string(i));
      x = g.scope(name, [&] { return block(x, w, {name, window}); });
    }
    // GPT-2's logits share an offset of up to 200, where fp16 has steps of 1/8. Taking the mean row
    // out of the head removes that, and changes no probability.
    const auto head =
        table(all.contains("lm_head.weight") ? all["lm_head.weight"] : body["wte.weight"]);
    g.output("logits",
             linear(norm(x, body.scope("ln_f")), head - reduce_mean(head, {.axes = {0}})));
    return g;
  }

  milane::Value block(milane::Value x, const milane::Weights& w,
                      const milane::KvCache& cache) const {
    const auto qkv =
        split(dense(norm(x, w.scope("ln_1")), w.scope("attn.c_attn")), -1, {.num_splits = 3});
    const auto mixed = attention(qkv[0], qkv[1], qkv[2], width / heads, {.cache = cache});
    x = x + dense(mixed, w.scope("attn.c_proj"));
    const auto hidden = dense(norm(x, w.scope("ln_2")), w.scope("mlp.c_fc"));
    return x + dense(gelu(hidden, {.mode = "TANH_APPROXIMATION"}), w.scope("mlp.c_proj"));
  }

  milane::Value norm(const milane::Value& x, const milane::Weights& w) const {
    return layer_norm(x,
                      {.axes = {-1}, .gamma = w["weight"], .beta = w["bias"], .epsilon = epsilon});
  }

  /// GPT-2 stores a matrix as [inputs, outputs].
  static milane::Value dense(const milane::Value& x, const milane::Weights& w) {
    return matmul(x, w["weight"]) + w["bias"];
  }

  milane::Weights all;
  milane::Weights body = all.contains("transformer.wte.weight") ? all.scope("transformer") : all;
  std::int64_t vocabulary = body["wte.weight"].shape().at(0);
  std::int64_t width = body["wte.weight"].shape().at(1);
  std::int64_t positions = body["wpe.weight"].shape().at(0);
  int layers = 0;
  int heads = 0;
  double epsilon = 0;
};
