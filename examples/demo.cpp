// `./dev demo`: takes a transformer block from MIL text to a compiled folder, shows what changed,
// and checks that the numbers agree.
//
//     demo FOLDER
#include <cstdio>
#include <filesystem>
#include <map>
#include <sstream>

#include <milane/milane.h>

#include "noise.h"

namespace {

using namespace milane;

constexpr int length = 64, heads = 4, headSize = 32, width = heads * headSize;

Value dense(const Value& x, int outputs) {
  return linear(x, randomWeights({outputs, x.shape().back()}), {.bias = randomWeights({outputs})});
}

Value attention(const Value& x) {
  const auto project = [&] {
    return transpose(reshape(dense(x, width), {1, length, heads, headSize}), {0, 2, 1, 3});
  };
  const Value q = project(), k = project(), v = project();
  const Value scores = matmul(q, transpose(k, {0, 1, 3, 2})) / std::sqrt(headSize);
  const Value mixed = transpose(matmul(softmax(scores), v), {0, 2, 1, 3});
  return dense(reshape(mixed, {1, length, width}), width);
}

/// As an exporter would leave it: fp32, with the channels last.
Graph transformerBlock() {
  Graph graph;
  const Value x = graph.input("x", fp32, {1, length, width});
  const Value h = x + attention(layer_norm(x, {.axes = {-1}}));
  graph.output("y", h + dense(gelu(dense(layer_norm(h, {.axes = {-1}}), 4 * width)), width));
  return graph;
}

/// Canonical MIL has one statement a line: `TYPE NAME = OP(...`.
void countOps(const Program& program, std::map<std::string, int>& counts) {
  std::istringstream lines(toMil(program));
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with(";") || line.find(" = ") == std::string::npos) continue;
    const std::size_t start = line.find(" = ") + 3;
    ++counts[line.substr(start, line.find('(') - start)];
  }
  counts.erase("const");
}

void showChanges(const Program& source, const Model& model) {
  std::map<std::string, int> before;
  std::map<std::string, int> after;
  countOps(source, before);
  for (const Step& step : model.steps()) countOps(step.program, after);
  for (const auto& [op, count] : after) before.try_emplace(op, 0);
  std::printf("\n  %-12s %6s %9s\n", "op", "source", "compiled");
  for (const auto& [op, count] : before)
    std::printf("  %-12s %6d %9d\n", op.c_str(), count, after[op]);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "demo";
  const auto source = folder / "block", compiled = folder / "compiled",
             input = folder / "input.npz";

  save(transformerBlock(), source);
  saveNpz({{"x", randomInput({1, length, width})}}, input);
  std::printf("A transformer block in fp32, %d tokens by %d channels: %s/model.mil\n", length,
              width, source.c_str());

  const Program program = load(source);
  compile(program, {.device = Device::cpu}).save(compiled);
  const Model model = Model::open(compiled);
  std::printf("Compiled to %zu fp16 step for the Neural Engine: %s\n", model.steps().size(),
              compiled.c_str());
  showChanges(program, model);

  const Tensors inputs = loadNpz(input);
  const Tensor expected = Model(program, {.device = Device::cpu}).run(inputs).at("y");
  const double error = relativeError(model.run(inputs).at("y"), expected);
  const std::string device = model.deviceDescription();
  const bool agrees = error < 0.01;
  std::printf("\nRan the compiled block on %s. It %s the source: the difference is %.3f%%.\n",
              device.c_str(), agrees ? "agrees with" : "DISAGREES with", 100 * error);
  std::printf("\nThe same with the command:\n  build/bin/milane compile %s -o %s\n", source.c_str(),
              compiled.c_str());
  std::printf("  build/bin/milane run %s --inputs %s -o %s\n", compiled.c_str(), input.c_str(),
              (folder / "output.npz").c_str());
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
