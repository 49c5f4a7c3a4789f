// Compressing and fine-tuning a checkpoint.
#include "harness/checks.h"
#include "harness/tiny_checkpoint.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

const CompileOptions onTheSimulator{.target = Chip::m4, .device = Device::sim};

Tensor logitsOf(const Checkpoint& checkpoint, const Tokens& tokens) {
  const std::vector<float> logits = LanguageModel(compile(checkpoint, onTheSimulator)).feed(tokens);
  return {{1, 1, std::ssize(logits)}, logits};
}

std::uintmax_t savedBytes(const Model& model) {
  const Scratch scratch;
  model.save(scratch / "out");
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch / "out")) {
    if (!entry.is_symlink() && entry.path().extension() == ".bin") bytes += entry.file_size();
  }
  return bytes;
}

TEST(Checkpoint, CompressesATiedTableOnceForAllItsUses) {
  const TinyCheckpoint tiny("qwen3", 4000);
  Checkpoint checkpoint(tiny.save(), {.context = 16});
  const std::uintmax_t plain = savedBytes(compile(checkpoint, onTheSimulator));
  Compression report;
  checkpoint.compress({.form = WeightForm::palette4,
                       .target = Chip::m4,
                       .inputs = {{{"tokens", Tensor({70}, someTokens(70))}}},
                       .onReport = [&](const Compression& given) { report = given; }});
  ASSERT_EQ(report.weights.size(), 1);
  EXPECT_EQ(report.weights[0].form, WeightForm::int8);
  EXPECT_EQ(report.times.size(), 2);
  EXPECT_LT(savedBytes(compile(checkpoint, onTheSimulator)), plain - 4000 * 27);
  EXPECT_TRUE(isClose(logitsOf(checkpoint, someTokens(9)),
                      batchOf({tiny.logits(someTokens(9)).back()}), 0.15));
}

TEST(Adapter, ChangesEachMatrixByItsProductMergedOrNot) {
  for (const auto& [type, stem] : {std::pair{"llama", "model.layers.1.self_attn.o_proj"},
                                   {"gpt2", "transformer.h.1.attn.c_proj"}}) {
    TinyCheckpoint tiny(type);
    const Tensor a = seededTensor(fp32, {2, 32}, 1), b = seededTensor(fp32, {32, 2}, 2);
    const Scratch peft;
    const std::string name = std::string("base_model.model.") + stem;
    saveSafetensors({{name + ".lora_A.weight", a}, {name + ".lora_B.weight", b}},
                    peft / "adapter_model.safetensors");
    peft.write(
        "adapter_config.json",
        R"({"peft_type": "LORA", "r": 2, "lora_alpha": 1, "rank_pattern": {}, "init_lora_weights": true})");
    const std::filesystem::path folder = tiny.save();

    const bool isGpt2 = type == std::string("gpt2");
    Tensor& weight = tiny.weights.at(std::string(stem).substr(isGpt2 ? 12 : 0) + ".weight");
    Graph g;
    const Value change = matmul(g.constant(b), a) / 2;
    g.output("sum", (isGpt2 ? transpose(change, {1, 0}) : change) + weight);
    weight = Model(g, {.device = Device::cpu}).run({}).at("sum");
    for (const bool merges : {true, false}) {
      Checkpoint checkpoint(folder, {.context = 16});
      checkpoint.bake(Adapter::open(peft.path()), merges);
      EXPECT_TRUE(isClose(logitsOf(checkpoint, someTokens(9)),
                          batchOf({tiny.logits(someTokens(9)).back()}), 2e-2));
    }
  }
}

TEST(Adapter, IsTrainedOverABaseThatIsHeldOnce) {
  const TinyCheckpoint tiny("llama", 2000);
  const Tokens text = someTokens(9);
  Tokens labels(text.begin() + 1, text.end());
  std::fill_n(labels.begin(), 4, -100);
  const Tensors batch{{"tokens", Tensor({1, 8}, someTokens(8))},
                      {"labels", Tensor({1, 8}, labels)}};
  for (const bool isCompressed : {false, true}) {
    Checkpoint checkpoint(tiny.save(), {.context = 16});
    if (isCompressed) checkpoint.compress({.form = WeightForm::palette6, .target = Chip::m4});
    Adapter adapter = checkpoint.newAdapter({.targets = {"v_proj", "down_proj"}, .rank = 4});
    EXPECT_EQ(
        adapter.weights.at("base_model.model.model.layers.1.mlp.down_proj.lora_A.weight").shape(),
        (Shape{4, 48}));
    Trainer trainer(checkpoint.loss(adapter, 8),
                    {.optimizer = Adam{.learningRate = 0.02}, .compile = onTheSimulator});
    EXPECT_LT(savedBytes(trainer.model()), 1.1 * savedBytes(compile(checkpoint, onTheSimulator)));
    for (int i = 0; i < 30; ++i) EXPECT_FALSE(trainer.step(batch).skipped);
    adapter.weights = trainer.weights();
    const Scratch scratch;
    for (int twice = 0; twice < 2; ++twice) adapter.save(scratch / "adapter");
    if (isCompressed) {
      EXPECT_TRUE(failsWith([&] { checkpoint.bake(adapter); }, "bad-option", "before compressing"));
    }
    checkpoint.bake(Adapter::open(scratch / "adapter"), !isCompressed);
    EXPECT_EQ(
        LanguageModel(compile(checkpoint, onTheSimulator)).generate(someTokens(5), {.count = 4}),
        Tokens(text.begin() + 5, text.end()));
    EXPECT_TRUE(failsWith([&] { adapter.save(scratch.path()); }, "output-refused", "'adapter'"));
  }
}

TEST(Adapter, IsRefusedWhereItWouldBeMisread) {
  const TinyCheckpoint tiny("llama");
  Checkpoint checkpoint(tiny.save());
  EXPECT_TRUE(
      failsWith([&] { checkpoint.newAdapter({.targets = {"query"}}); }, "bad-option", "q_proj"));
  const Scratch scratch;
  checkpoint.newAdapter().save(scratch / "a");
  for (const std::string member : {R"("use_dora": true)", R"("rank_pattern": {"q_proj": 2})",
                                   R"("init_lora_weights": "pissa")"}) {
    scratch.write("a/adapter_config.json", R"({"peft_type": "LORA", )" + member + "}");
    EXPECT_TRUE(
        failsWith([&] { Adapter::open(scratch / "a"); }, "bad-config", member.substr(1, 8)));
  }
  const auto isRefused = [&](auto spoil, const char* words) {
    Adapter adapter = checkpoint.newAdapter();
    spoil(adapter);
    return failsWith([&] { checkpoint.bake(adapter); }, "bad-config", words);
  };
  EXPECT_TRUE(isRefused([](Adapter& a) { a.rank = 4; }, "must be floats of shape [4, 32]"));
  EXPECT_TRUE(
      isRefused([](Adapter& a) { a.weights.erase(a.weights.begin()); }, "only one of A and B"));
  EXPECT_TRUE(
      isRefused([](Adapter& a) { a.weights["base_model.model.lm_head.weight"] = {}; }, "lm_head"));
}

}  // namespace
}  // namespace milane::test
