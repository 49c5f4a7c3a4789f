// The gpt2 example, on a tiny model, against a plain computation with no cache.
#include "gpt2.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <numbers>
#include <numeric>

#include <fmt/ranges.h>
#include <sys/wait.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"

namespace milane {
namespace {

/// A Hugging Face folder with random weights, and what GPT-2 computes from them.
class TinyGpt2 {
 public:
  using Row = std::vector<double>;
  static constexpr int width = 24, heads = 3, layers = 2, positions = 24;
  static constexpr double epsilon = 0.01;

  struct Outcome {
    int status;
    std::string out, err;
  };

  explicit TinyGpt2(int vocabulary, const std::string& prefix = "", DType dtype = fp32) {
    Tensors saved;
    const auto add = [&](const std::string& name, const Shape& shape, double scale,
                         double mean = 0) {
      Row values = test::seededTensor(fp32, shape, saved.size() + 1).values<double>();
      for (double& value : values) value = mean + value * scale;
      saved[prefix + name] = Tensor(shape, values).to(dtype);
      weights_[name] = saved[prefix + name].values<double>();
    };
    const auto addNorm = [&](const std::string& name) {
      add(name + ".weight", {width}, 0.3, 1);
      add(name + ".bias", {width}, 0.2);
    };
    const auto addDense = [&](const std::string& name, int inputs, int outputs) {
      add(name + ".weight", {inputs, outputs}, 2 / std::sqrt(inputs));
      add(name + ".bias", {outputs}, 0.2);
    };
    add("wte.weight", {vocabulary, width}, 0.5, 0.1);
    add("wpe.weight", {positions, width}, 1);
    addNorm("ln_f");
    for (int i = 0; i < layers; ++i) {
      const std::string layer = fmt::format("h.{}.", i);
      addNorm(layer + "ln_1");
      addNorm(layer + "ln_2");
      addDense(layer + "attn.c_attn", width, 3 * width);
      addDense(layer + "attn.c_proj", width, width);
      addDense(layer + "mlp.c_fc", width, 4 * width);
      addDense(layer + "mlp.c_proj", 4 * width, width);
    }
    saveSafetensors(saved, folder / "model.safetensors");
    folder.write("config.json",
                 fmt::format(R"({{"n_head": {}, "n_layer":{}, "layer_norm_epsilon": {}}})", heads,
                             layers, epsilon));
  }

  /// Of the token after `tokens`, less their mean.
  Row logits(const std::vector<int>& tokens) const {
    const Row& embedding = weights_.at("wte.weight");
    std::vector<Row> rows(tokens.size(), Row(width));
    for (std::size_t t = 0; t < tokens.size(); ++t) {
      for (int c = 0; c < width; ++c) {
        rows[t][c] = embedding[tokens[t] * width + c] + weights_.at("wpe.weight")[t * width + c];
      }
    }
    for (int i = 0; i < layers; ++i) applyBlock(rows, fmt::format("h.{}.", i));
    const Row last = norm(rows.back(), "ln_f");
    Row result(embedding.size() / width);
    for (std::size_t v = 0; v < result.size(); ++v) {
      result[v] = std::inner_product(last.begin(), last.end(), &embedding[v * width], 0.0);
    }
    return centred(result);
  }

  Outcome runExample(const std::string& arguments) const {
    const int status = std::system(
        fmt::format("cd '{}' && '{}' {} >out 2>err", folder.path().string(), MILANE_GPT2, arguments)
            .c_str());
    return {WEXITSTATUS(status), test::contentsOf(folder / "out"),
            test::contentsOf(folder / "err")};
  }

  void expectGreedyTokens(std::string_view device) const {
    std::vector tokens{5, 0, 17, 5, 96};  // With 19 more, they fill every position.
    const Outcome outcome = runExample(fmt::format(". {}", fmt::join(tokens, " ")));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_NE(outcome.err.find(device), std::string::npos) << outcome.err;
    std::istringstream printed(outcome.out);
    for (int token = 0; printed >> token; tokens.push_back(token)) {
      const Row expected = logits(tokens);
      EXPECT_NEAR(expected.at(token), std::ranges::max(expected), 0.02) << outcome.out;
    }
    EXPECT_EQ(tokens.size(), 25U);
  }

  test::Scratch folder;

 private:
  static Row centred(Row x) {
    const double mean = std::reduce(x.begin(), x.end()) / x.size();
    for (double& value : x) value -= mean;
    return x;
  }

  Row norm(const Row& x, const std::string& name) const {
    Row y = centred(x);
    const double variance = std::inner_product(y.begin(), y.end(), y.begin(), 0.0) / width;
    const Row &gamma = weights_.at(name + ".weight"), &beta = weights_.at(name + ".bias");
    for (int c = 0; c < width; ++c)
      y[c] = y[c] / std::sqrt(variance + epsilon) * gamma[c] + beta[c];
    return y;
  }

  Row dense(const Row& x, const std::string& name) const {
    Row y = weights_.at(name + ".bias");
    const double* weight = weights_.at(name + ".weight").data();
    for (const double input : x) {
      for (double& output : y) output += input * *weight++;
    }
    return y;
  }

  /// For the last of the tokens whose queries, keys and values are given.
  static Row attend(const std::vector<Row>& qkv) {
    constexpr int size = width / heads;
    Row mixed(width);
    for (int first = 0; first < width; first += size) {
      const double* query = &qkv.back()[first];
      double total = 0;
      for (const Row& other : qkv) {
        const double score = std::inner_product(query, query + size, &other[width + first], 0.0);
        const double share = std::exp(score / std::sqrt(size));
        total += share;
        for (int c = first; c < first + size; ++c) mixed[c] += share * other[2 * width + c];
      }
      for (int c = first; c < first + size; ++c) mixed[c] /= total;
    }
    return mixed;
  }

  void applyBlock(std::vector<Row>& rows, const std::string& layer) const {
    std::vector<Row> qkv;
    for (Row& x : rows) {
      qkv.push_back(dense(norm(x, layer + "ln_1"), layer + "attn.c_attn"));
      std::ranges::transform(x, dense(attend(qkv), layer + "attn.c_proj"), x.begin(), std::plus());
      Row hidden = dense(norm(x, layer + "ln_2"), layer + "mlp.c_fc");
      for (double& h : hidden) {
        h *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h))) / 2;
      }
      std::ranges::transform(x, dense(hidden, layer + "mlp.c_proj"), x.begin(), std::plus());
    }
  }

  std::map<std::string, Row> weights_;
};

TEST(Gpt2Example, CachedLogitsEqualUncachedOnes) {
  const TinyGpt2 tiny(97);
  const Graph graph = Gpt2(tiny.folder.path()).graph(8);
  Session asWritten(Model(graph, {.device = Device::cpu}));
  Session compiled(compile(graph, {.device = Device::cpu}));
  std::vector<int> tokens;
  for (const int token : {3, 96, 0, 3, 41, 8, 8, 60}) {
    const Tensors inputs{{"token", Tensor({1, 1}, std::vector{token})},
                         {"position", Tensor({1, 1}, std::vector{tokens.size()})}};
    tokens.push_back(token);
    const Tensor expected = Tensor({1, 1, 97}, tiny.logits(tokens)).to(fp32);
    EXPECT_TRUE(test::isClose(asWritten.run(inputs).at("logits"), expected, 2e-5));
    EXPECT_TRUE(test::isClose(compiled.run(inputs).at("logits"), expected, 0.02));
  }
}

TEST(Gpt2Example, EveryProductIsInOneAneStepWithTheRealVocabulary) {
  const TinyGpt2 tiny(50257);
  const Graph graph = Gpt2(tiny.folder.path()).graph(8);
  for (const Chip chip : {Chip::m1, Chip::m4}) {
    const Model model = compile(graph, {.target = chip, .device = Device::cpu});
    EXPECT_EQ(std::ranges::count(model.steps(), Device::ane, &Step::device), 1);
    for (const Step& step : model.steps()) {
      const std::int64_t products = statistics(step.program).multiplyAccumulates.value();
      if (step.device == Device::cpu) {
        EXPECT_EQ(products, 0);
      } else {
        EXPECT_GT(products, 50257 * TinyGpt2::width);
      }
    }
  }
}

TEST(Gpt2Example, GeneratesGreedilyFromEachKindOfFile) {
  const test::ScopedVariable noDouble("MILANE_ANE_LIBRARY", std::nullopt);
  const char* device = whyNoAne() ? "ran on: cpu" : "ran on: ane";
  TinyGpt2(97).expectGreedyTokens(device);
  TinyGpt2(97, "transformer.", DType::bf16).expectGreedyTokens(device);
}

using Gpt2OnTheDouble = test::AneDoubleTest;
TEST_F(Gpt2OnTheDouble, GeneratesGreedilyAndSaysThatItIsTheDouble) {
  TinyGpt2(97, "transformer.", fp16).expectGreedyTokens("double");
}

TEST(Gpt2Example, RefusesBadArgumentsAndFolders) {
  const TinyGpt2 tiny(97);
  const auto refuses = [&](const std::string& arguments, int status, std::string_view words) {
    const auto outcome = tiny.runExample(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_EQ(outcome.out, "");
    EXPECT_NE(outcome.err.find(words), std::string::npos) << outcome.err;
  };
  refuses(".", 2, "usage");
  for (const std::string token : {"97", "-1", "1x", "''", "99999999999"}) {
    refuses(". " + token, 1, "from 0 to 96");
  }
  refuses(". 1 2 3 4 5 6", 1, "needs 25 positions, but the model has 24");
  refuses("absent 1", 1, "unreadable-file");
  for (const auto& [config, words] : {std::pair{R"({"n_head": 5})", "bad n_layer, n_head"},
                                      {R"({"n_head": 0})", "bad n_layer, n_head"},
                                      {R"({"n_head": 3, "n_layer": 3})", "no tensor called 'h.2."},
                                      {R"({"activation_function": "relu"})", "another activation"},
                                      {"", "cannot read"}}) {
    tiny.folder.write("config.json", config);
    refuses(". 1", 1, words);
  }
}

}  // namespace
}  // namespace milane
