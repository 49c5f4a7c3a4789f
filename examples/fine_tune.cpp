// Teaches a checkpoint one text with LoRA, on the simulator, and has the result continue it.
//
//     fine_tune CHECKPOINT TEXT.npz ADAPTER [FORM]
//
// TEXT.npz holds `tokens`. With FORM, which may only be `palette4`, the base is compressed first.
#include <algorithm>
#include <iostream>

#include <milane/milane.h>

using namespace milane;

int main(int count, char** words) try {
  if (count != 4 && (count != 5 || words[4] != toString(WeightForm::palette4))) {
    std::cerr << "usage: fine_tune CHECKPOINT TEXT.npz ADAPTER [palette4]\n";
    return 2;
  }
  const Tokens text = tokensOf(loadNpz(words[2]));
  const std::int64_t length = std::ssize(text) - 1;
  const CompileOptions onTheSimulator{.target = Chip::m4, .device = Device::sim};
  Checkpoint checkpoint(words[1], {.context = length + 1});
  if (count == 5) checkpoint.compress({.form = WeightForm::palette4, .target = Chip::m4});

  Adapter adapter = checkpoint.newAdapter({.rank = 8});
  Trainer trainer(
      checkpoint.loss(adapter, length),
      {.optimizer = Adam{.learningRate = 2e-3}, .clipNorm = 1, .compile = onTheSimulator});
  const Tensors batch{{"tokens", Tensor({1, length}, Tokens(text.begin(), text.end() - 1))},
                      {"labels", Tensor({1, length}, Tokens(text.begin() + 1, text.end()))}};
  for (float loss = 1; trainer.stepCount() < 100 && !(loss < 0.3);) {
    loss = trainer.step(batch).loss;
    std::cout << "step " << trainer.stepCount() << ": loss " << loss << '\n' << std::flush;
  }
  adapter.weights = trainer.weights();
  adapter.save(words[3]);

  checkpoint.bake(adapter, /*merges=*/count == 4);
  LanguageModel model(compile(checkpoint, onTheSimulator));
  const std::span<const std::int32_t> prompt = std::span(text).first(text.size() / 2),
                                      rest = std::span(text).subspan(prompt.size());
  const Tokens made = model.generate(prompt, {.count = std::ssize(rest)});
  const auto same = std::ranges::mismatch(made, rest).in1 - made.begin();
  std::cout << "After the first half, it gives " << same << " of the other " << rest.size()
            << " tokens.\n";
  return same == std::ssize(rest) ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what();
  return 1;
}
