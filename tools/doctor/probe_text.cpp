#include "tools/doctor/probe_text.h"

#include <fmt/ranges.h>

#include "ir/tensor/dtype.h"
#include "ir/tensor/kernels/strided.h"
#include "ir/tensor/shape.h"

namespace milane::probing {
namespace {

using std::int64_t;

/// Nested as MIL has it. Takes the elements that it prints off `values`.
std::string elementsText(std::span<const double>& values, ir::Ints shape, DType dtype) {
  if (shape.empty()) {
    const double value = values.front();
    values = values.subspan(1);
    return ir::isFloat(dtype) ? fmt::format("{:a}", value)
                              : std::to_string(static_cast<int64_t>(value));
  }
  std::vector<std::string> items(shape.front());
  for (std::string& item : items) item = elementsText(values, shape.subspan(1), dtype);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Tensor tabulate(const Shape& shape, const std::function<double(int64_t)>& element, DType dtype) {
  std::vector<double> values(ir::elementCount(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(i);
  return Tensor(shape, values).to(dtype);
}

double smallInteger(int64_t index) { return static_cast<double>(index * 5 % 13 - 6); }

Tensor smallIntegers(const Shape& shape, DType dtype) {
  return tabulate(shape, smallInteger, dtype);
}

std::string typeText(const Shape& shape, DType dtype) {
  return fmt::format("tensor<{}, {}>", dtype, shape);
}

std::string constantText(std::string_view name, const Tensor& value) {
  const std::vector<double> all = value.values<double>();
  std::span<const double> rest = all;
  return fmt::format("{0} {1} = const()[name = string(\"{1}\"), val = {0}({2})];\n",
                     typeText(value.shape(), value.dtype()), name,
                     elementsText(rest, value.shape(), value.dtype()));
}

std::string programText(std::string_view inputs, std::string_view statements,
                        std::string_view outputs) {
  return fmt::format(
      "program(1.3)\n[buildInfo = dict<string, string>({})]\n"
      "{{\nfunc main<ios18>({}) {{\n{}\n}} -> ({});\n}}",
      R"({{"milane-probe", "1"}})", inputs, statements, outputs);
}

std::string oneOpText(const Shape& x, const Shape& y, std::string_view call,
                      std::string_view constants) {
  return programText(typeText(x) + " x", fmt::format("{}{} y = {};", constants, typeText(y), call));
}

std::string convText(std::size_t rank, std::string_view operands) {
  const std::size_t spatial = rank - 2;
  return fmt::format(
      "conv(x = x, {0}, strides = {1}({2}), dilations = {1}({2}), groups = int32(1), "
      "pad_type = string(\"valid\"), pad = tensor<int32, [{3}]>({4}))",
      operands, fmt::format("tensor<int32, [{}]>", spatial), Shape(spatial, 1), 2 * spatial,
      Shape(2 * spatial, 0));
}

Tensor convolution(const Tensor& x, const Tensor& weight, const std::vector<double>& bias) {
  const ir::Ints image = ir::Ints(x.shape()).subspan(1);
  const ir::Ints window = ir::Ints(weight.shape()).subspan(1);
  Shape places;
  for (std::size_t i = 0; i < image.size(); ++i) places.push_back(image[i] - window[i] + 1);
  Shape shape = places;
  shape.front() = weight.shape().front();
  shape.insert(shape.begin(), 1);

  const std::vector<double> pixels = x.values<double>();
  const std::vector<double> taps = weight.values<double>();
  const int64_t placeCount = ir::elementCount(places);
  const int64_t tapCount = ir::elementCount(window);
  return tabulate(shape, [&](int64_t i) {
    const int64_t channel = i / placeCount;
    const Shape strides = ir::denseStrides(image);
    const int64_t corner = ir::offsetOf(i % placeCount, places, strides);
    double sum = bias.empty() ? 0 : bias[channel];
    for (int64_t tap = 0; tap < tapCount; ++tap) {
      sum += taps[channel * tapCount + tap] * pixels[corner + ir::offsetOf(tap, window, strides)];
    }
    return sum;
  });
}

}  // namespace milane::probing
