#include "ir/tensor/shape.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/limits.h"

namespace milane::ir {

bool isStatic(Ints shape) { return std::ranges::find(shape, unknownSize) == shape.end(); }

int64_t elementCount(Ints shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, multiplySizes);
}

std::optional<std::string> exceededLimit(Ints shape) {
  if (rankOf(shape) > limits::rank) {
    return fmt::format("rank {} is above the limit of {}", shape.size(), limits::rank);
  }
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < unknownSize) return fmt::format("size {} is negative", size);
    if (size > limits::axisSize) {
      return fmt::format("size {} is above the limit of {}", size, limits::axisSize);
    }
    count = multiplySizes(count, std::max<int64_t>(size, 1));
  }
  if (count <= limits::elements) return std::nullopt;
  return fmt::format("shape {} is above the limit of {} elements", shapeText(shape),
                     limits::elements);
}

bool compatible(Ints a, Ints b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return compatible(x, y); });
}

int64_t addSizes(int64_t a, int64_t b) {
  if (a == unknownSize || b == unknownSize) return unknownSize;
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

int64_t multiplySizes(int64_t a, int64_t b) {
  if (a == unknownSize || b == unknownSize) return unknownSize;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

std::optional<Shape> broadcastShapes(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape result(a.begin(), a.end());
  for (std::size_t i = 0; i < b.size(); ++i) {
    int64_t& size = result[a.size() - b.size() + i];
    if (b[i] == 1) continue;
    if (size != 1 && !compatible(size, b[i])) return std::nullopt;
    size = size == 1 ? b[i] : refined(size, b[i]);
  }
  return result;
}

Shape denseStrides(Ints shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, multiplySizes);
  return strides;
}

Shape iota(int64_t count) {
  Shape result(count);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

Shape permuted(Ints values, Ints order) {
  Shape result;
  result.reserve(order.size());
  for (int64_t index : order) result.push_back(values[index]);
  return result;
}

std::string shapeText(Ints shape) {
  std::string text = "[";
  for (int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += size == unknownSize ? "?" : fmt::format_int(size).c_str();
  }
  text += ']';
  return text;
}

std::string intsText(Ints values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

}  // namespace milane::ir
