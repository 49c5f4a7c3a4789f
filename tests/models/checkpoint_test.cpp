// Each architecture and setting, against a plain computation with no cache.
#include <cmath>
#include <numbers>

#include "harness/checks.h"
#include "harness/tiny_checkpoint.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

/// After a prompt of more than one chunk, and after each of a few more tokens.
void expectFollows(const TinyCheckpoint& tiny, const std::string& members = "",
                   Tokens tokens = someTokens(14)) {
  SCOPED_TRACE(members);
  const Checkpoint checkpoint(tiny.save(members), {.context = 16, .chunk = 8});
  const Model model = compile(checkpoint, {.device = Device::sim});
  for (const std::string& name : model.functions())
    EXPECT_EQ(std::ranges::count(model.select(name).steps(), Device::ane, &Step::device), 1);
  const Rows expected = tiny.logits(tokens);
  LanguageModel text(model);
  for (const int count : {11, 1, 1, 1}) {
    const std::vector<float> logits = text.feed(std::span(tokens).subspan(text.length(), count));
    EXPECT_TRUE(isClose(Tensor({1, 1, std::ssize(logits)}, logits),
                        batchOf({expected[text.length() - 1]}), 2e-2));
  }
}

TEST(Checkpoint, BuildsEachArchitecture) {
  for (const char* type : {"llama", "qwen2", "qwen3", "gemma3_text", "gpt2"}) {
    SCOPED_TRACE(type);
    expectFollows(TinyCheckpoint(type));
  }
}

TEST(Checkpoint, ReadsLlama3sRotaryScalingInBothSpellings) {
  TinyCheckpoint tiny("llama");
  // In 16 positions, the four waves make 2.5, 1.4, 0.8 and 0.45 turns.
  Row frequencies = frequenciesOf(8, 10);
  const double share = 16 * frequencies[1] / (2 * std::numbers::pi) - 1;
  frequencies[1] *= share + (1 - share) / 8;
  frequencies[2] /= 8;
  frequencies[3] /= 8;
  for (PlainAttention& attention : tiny.attentions) attention.frequencies = frequencies;
  const std::string scaling = R"("rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
      "high_freq_factor": 2, "original_max_position_embeddings": 16})";
  expectFollows(tiny, R"("rope_theta": 10, "rope_scaling": {)" + scaling);
  expectFollows(tiny, R"("rope_parameters": {"rope_theta": 10, )" + scaling);
}

TEST(Checkpoint, GivesEachOfGemmasLayersItsWindowAndBase) {
  TinyCheckpoint tiny("gemma3_text");
  tiny.attentions = {{.frequencies = frequenciesOf(8, 5), .scale = 0.5, .window = 3},
                     {.frequencies = frequenciesOf(8, 200), .scale = 0.5}};
  const std::string common = R"("sliding_window": 3, "query_pre_attn_scalar": 4, )";
  expectFollows(
      tiny,
      common + R"("sliding_window_pattern": 2, "rope_local_base_freq": 5, "rope_theta": 200)");
  expectFollows(
      tiny, common + R"("layer_types": ["sliding_attention", "full_attention"], "rope_parameters":
      {"sliding_attention": {"rope_theta": 5}, "full_attention": {"rope_theta": 200}})");
}

TEST(Checkpoint, KeepsAResidualStreamThatPassesFp16) {
  TinyCheckpoint tiny("gemma3_text");
  for (auto& [name, weight] : tiny.weights) {
    if (name.find("post_") == std::string::npos) continue;
    Row gains = weight.values<double>();
    for (double& gain : gains) gain = (gain + 1) * 40000;
    weight = Tensor(weight.shape(), gains).to(DType::bf16);
  }
  expectFollows(tiny);
}

TEST(Checkpoint, CutsAVocabularyThatNoLayerHolds) {
  const TinyCheckpoint tiny("qwen2", 66000);
  Tokens tokens = someTokens(14);
  std::ranges::copy(Tokens{65999, 32999, 33000}, tokens.begin() + 9);
  const Model model(Checkpoint(tiny.save(), {.context = 16}).program(),
                    {.device = Device::cpu, .function = "prefill"});
  Tensors inputs = KvCursor("kv", {16}).advance(14);
  tokens.resize(16);
  inputs["tokens"] = Tensor({1, 16}, tokens);
  tokens.resize(12);
  EXPECT_TRUE(isClose(batchOf(someOf(rowsOf(model.run(inputs).at("logits")), 11, 1)),
                      batchOf({tiny.logits(tokens).back()}), 1e-3));
}

TEST(Checkpoint, RefusesByNameWhatItWouldGetWrong) {
  TinyCheckpoint tiny("llama");
  const auto isRefused = [&](const std::string& members, const char* words) {
    return failsWith([&] { Checkpoint{tiny.save(members)}; }, "bad-config", words);
  };
  EXPECT_TRUE(isRefused(R"("rope_scaling": {"type": "yarn"})", "rope_scaling.type"));
  EXPECT_TRUE(isRefused(R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"));
  EXPECT_TRUE(isRefused(R"("hidden_act": "mish")", "mish"));
  EXPECT_TRUE(isRefused(R"("quantization_config": {})", "quantization_config"));
  EXPECT_TRUE(isRefused(R"("architectures": ["LlamaForSequenceClassification"])", "architectures"));
  EXPECT_TRUE(isRefused(R"("rms_norm_eps": "small")", "rms_norm_eps"));
  EXPECT_TRUE(isRefused("}", "not JSON"));
  EXPECT_TRUE(failsWith([&] { Checkpoint(tiny.save(), {.context = 65}); }, "bad-option",
                        "max_position_embeddings of 64"));
  tiny.weights["model.norm.weight"] = Tensor::zeros(fp32, {31});
  EXPECT_TRUE(isRefused("", "the checkpoint has [31]"));
  EXPECT_TRUE(failsWith([] { Checkpoint{TinyCheckpoint("mamba").save()}; }, "bad-config",
                        "no model_type 'mamba'"));
  EXPECT_TRUE(failsWith([] { Checkpoint(TinyCheckpoint("gpt2").save(), {.pinned = 1}); },
                        "bad-option", "cannot slide"));
}

}  // namespace
}  // namespace milane::test
