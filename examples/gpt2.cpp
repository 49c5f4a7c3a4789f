// Continues a prompt with the 20 tokens that GPT-2 finds likeliest, one at a time.
//
//     gpt2 DIR TOKEN...
//
// DIR is a Hugging Face folder, such as that of distilbert/distilgpt2. The new tokens go to
// standard output, and how the model ran to standard error. gpt2.h has the model.
#include "gpt2.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <span>
#include <string_view>
#include <vector>

namespace {

constexpr int newTokens = 20;

int parseToken(std::string_view text, std::int64_t vocabulary) {
  int token = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), token).ptr;
  if (end == text.data() + text.size() && token >= 0 && token < vocabulary) return token;
  throw std::runtime_error("a token is a number from 0 to " + std::to_string(vocabulary - 1) +
                           ", not '" + std::string(text) + "'");
}

void describeSteps(const milane::Model& model) {
  for (const milane::Step& step : model.steps()) {
    const milane::Statistics counts = milane::statistics(step.program);
    std::cerr << toString(step.device) << " step: " << counts.ops << " ops, "
              << counts.multiplyAccumulates.value() << " multiply-accumulates\n";
  }
  const bool isOnAne = model.device() == milane::Device::ane;
  std::cerr << "ran on: " << (isOnAne ? "ane: " + model.deviceDescription() : "cpu") << "\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: gpt2 DIR TOKEN...\n";
    return 2;
  }
  const Gpt2 gpt2(argv[1]);
  std::vector<int> tokens;
  for (const char* word : std::span(argv, argc).subspan(2)) {
    tokens.push_back(parseToken(word, gpt2.vocabulary));
  }
  const auto runs = std::ssize(tokens) + newTokens - 1;  // The last token is never fed back.
  if (runs > gpt2.positions) {
    throw std::runtime_error("this prompt needs " + std::to_string(runs) +
                             " positions, but the model has " + std::to_string(gpt2.positions));
  }

  const milane::Model model = milane::compile(gpt2.graph(runs));  // For the ANE, if there is one.
  milane::Session session(model);                                 // It holds the KV cache.
  const auto single = [](int value) { return milane::Tensor({1, 1}, std::vector{value}); };
  for (int i = 0; i < runs; ++i) {
    const auto outputs = session.run({{"token", single(tokens[i])}, {"position", single(i)}});
    if (i + 1 < std::ssize(tokens)) continue;
    const auto logits = outputs.at("logits").values<float>();
    if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
      throw std::runtime_error("the logits are not finite: milane::measureRanges finds the cause");
    }
    tokens.push_back(static_cast<int>(std::ranges::max_element(logits) - logits.begin()));
    std::cout << tokens.back() << (i + 1 < runs ? " " : "\n") << std::flush;
  }
  describeSteps(model);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
