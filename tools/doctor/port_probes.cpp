// Probes of the way to the device and back: ports, strides and the weight file.
#include <fmt/ranges.h>

#include "tools/doctor/probe_text.h"
#include "tools/doctor/probes.h"

namespace milane::probing {
namespace {

using std::int64_t;

Probe dispatchProbe() {
  const Shape shape{1, 16, 1, 64};
  return {.name = "dispatch",
          .question = "Does a program with no padding and no weights compile, load and run?",
          .mil = oneOpText(shape, shape, "add(x = x, y = x)"),
          .inputs = {{"x", smallIntegers(shape)}},
          .expected = {{"y", tabulate(shape, [](int64_t i) { return 2 * smallInteger(i); })}},
          .ifRefused = "Apple's compiler does not take the simplest MIL that milane writes.",
          .ifWrong = "The surfaces do not reach the program, or are read before it ends."};
}

/// A pass over each element alone would undo a wrong stride on the way out. Adding a constant that
/// differs at every place does not.
Probe placesProbe(const Shape& shape) {
  const auto place = [](int64_t i) { return static_cast<double>(i); };
  return {
      .name = "padded-rows",
      .question = "Are the rows, planes and batches of a narrow tensor where the model says?",
      .mil = oneOpText(shape, shape, "add(x = x, y = places)",
                       constantText("places", tabulate(shape, place))),
      .inputs = {{"x", smallIntegers(shape)}},
      .expected = {{"y", tabulate(shape, [&](int64_t i) { return smallInteger(i) + place(i); })}},
      .ifWrong = "milane misreads the strides of a port, or its weight file is misread."};
}

Probe portOrderProbe() {
  const Shape shape{1, 8, 1, 32};
  const auto other = [](int64_t i) { return static_cast<double>(i % 7 + 20); };
  const auto sum = [&](int64_t i) { return smallInteger(i) + other(i); };
  const auto difference = [&](int64_t i) { return smallInteger(i) - other(i); };
  return {.name = "port-order",
          .question = "Are several inputs and outputs bound by their names?",
          .mil = programText(fmt::format("{0} a, {0} B", typeText(shape)),
                             fmt::format("{0} y = sub(x = a, y = B);\n{0} y2 = add(x = a, y = B);",
                                         typeText(shape)),
                             "y, y2"),
          .inputs = {{"a", smallIntegers(shape)}, {"B", tabulate(shape, other)}},
          .expected = {{"y", tabulate(shape, difference)}, {"y2", tabulate(shape, sum)}},
          .ifWrong = "A request's indices are not the places of the names in the model's symbols."};
}

Probe interleaveProbe(int64_t factor) {
  constexpr int64_t channels = 24;  // Every factor divides it.
  constexpr int64_t height = 2;
  constexpr int64_t width = 5;
  const Shape shape{1, channels, height, width};
  const int64_t row = (width * factor + 31) / 32 * 32;
  const Shape strides{channels / factor * height * row, height * row, row, factor};
  const Shape factors{1, factor, 1, 1};
  const std::string buffer = fmt::format(
      "tensor_buffer<fp16, shape={}, strides={}, interleave_factors={}>", shape, strides, factors);

  Probe probe = placesProbe(shape);
  probe.name = fmt::format("interleave-{}", factor);
  probe.question = fmt::format("Do tensor_buffer ports work with an interleave of {}?", factor);
  probe.mil = programText(
      buffer + " x",
      constantText("places", tabulate(shape, [](int64_t i) { return static_cast<double>(i); })) +
          fmt::format("{0} t = tensor_buffer_to_tensor<ios17>(input = x);\n"
                      "{0} sum = add(x = t, y = places);\n"
                      "{1} y = tensor_to_tensor_buffer<ios17>(input = sum, interleave_factors = "
                      "tensor<uint8, [4]>({2}), strides = tensor<int64, [4]>({3}));",
                      typeText(shape), buffer, factors, strides));
  probe.ifAccepted = fmt::format("The addresses for --interleave {} are right.", factor);
  probe.ifRefused = fmt::format("--interleave {} cannot be used here.", factor);
  probe.ifWrong =
      fmt::format("The addresses for --interleave {} are wrong: do not use it.", factor);
  return probe;
}

}  // namespace

Probe weightFileProbe() {
  const Tensor x = smallIntegers({1, 16, 1, 40});
  const Tensor weight = smallIntegers({12, 16, 1, 1});
  const Tensor bias = smallIntegers({12});
  const Tensor y = convolution(x, weight, bias.values<double>());
  return {.name = "weight-file",
          .question = "Does a convolution read its weights and bias from one weight file?",
          .mil = oneOpText(x.shape(), y.shape(), convText(4, "weight = w, bias = b"),
                           constantText("w", weight) + constantText("b", bias)),
          .inputs = {{"x", x}},
          .expected = {{"y", y}},
          .ifRefused = "Apple's compiler does not take milane's weight file, or a bias.",
          .ifWrong = "Apple's compiler reads other bytes of the weight file than milane means."};
}

std::vector<Probe> basicProbes() {
  return {dispatchProbe(), placesProbe({2, 3, 5, 7}), portOrderProbe(), weightFileProbe()};
}

std::vector<Probe> interleaveProbes() {
  std::vector<Probe> probes;
  for (const int64_t factor : {1, 2, 3, 4, 8}) probes.push_back(interleaveProbe(factor));
  return probes;
}

}  // namespace milane::probing
