// The text of small programs, each with an op whose sizes or arguments an ANE rule looks at.
#pragma once

#include <fmt/ranges.h>

#include "ir/module.h"
#include "milane/read.h"

namespace milane::passes::rule_programs {

using Text = std::string;

inline Text tensor(const Shape& shape, DType dtype = fp16) { return ir::Type(dtype, shape).text(); }

inline Text ints(const Shape& values, std::string_view dtype = "int32") {
  return fmt::format("tensor<{}, [{}]>([{}])", dtype, values.size(), fmt::join(values, ", "));
}

/// A constant whose file is never read.
inline Text blob(const Shape& shape, DType dtype = fp16) {
  return tensor(shape, dtype) +
         R"((BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))))";
}

/// The statements start on line 2, and define `y`.
inline Text program(std::string_view inputs, std::string_view statements) {
  return fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{} }} -> (y); }}", inputs,
                     statements);
}

inline Text oneOp(const Text& x, const Text& y, std::string_view call,
                  std::string_view moreInputs = "") {
  return program(fmt::format("{} x{}", x, moreInputs), fmt::format("{} y = {};", y, call));
}

inline Text keepsType(std::string_view call, const Shape& shape = {2, 4}, DType dtype = fp16) {
  return oneOp(tensor(shape, dtype), tensor(shape, dtype), call);
}

inline Text relu(const Shape& shape, DType dtype = fp16) {
  return keepsType("relu(x = x)", shape, dtype);
}

inline Text passesOn(const Text& type) { return program(type + " y", ""); }

inline Text convOf(std::string_view weight, std::size_t spatial, int groups = 1) {
  return fmt::format(
      R"(conv(x = x, weight = {0}, groups = int32({1}), strides = {2}, dilations = {2}, pad = {3},
              pad_type = string("same")))",
      weight, groups, ints(Shape(spatial, 1)), ints(Shape(2 * spatial, 0)));
}

inline Text conv(const Shape& kernel) {
  Shape x{1, 1};
  Shape weight{1, 1};
  x.resize(2 + kernel.size(), 40);
  weight.insert(weight.end(), kernel.begin(), kernel.end());
  return keepsType(convOf(blob(weight), kernel.size()), x);
}

inline Text runTimeConv(std::int64_t batch, int groups) {
  const Text x = tensor({batch, 2, 4});
  return oneOp(x, x, convOf("w", 1, groups), ", " + tensor({2, 2 / groups, 1}) + " w");
}

inline Text maxPool(const Shape& window, std::int64_t width = 40) {
  return keepsType(fmt::format(R"(max_pool(x = x, kernel_sizes = {}, strides = {}, pad = {},
                                  pad_type = string("same"), ceil_mode = bool(false)))",
                               ints(window), ints({1, 1}), ints({0, 0, 0, 0})),
                   {1, 1, 40, width});
}

inline Text matmul(const Shape& x, const Text& y, const Shape& result, bool transposeX = false) {
  return oneOp(tensor(x), tensor(result),
               fmt::format("matmul(x = x, y = {}, transpose_x = bool({}), transpose_y = bool({}))",
                           y, transposeX, !transposeX));
}

inline Text linear(const Shape& x) {
  return keepsType(fmt::format("linear(x = x, weight = {}, bias = {})", blob({2, 2}), blob({2})),
                   x);
}

inline Text pad(const Shape& x, const Shape& amounts, const Shape& y,
                std::string_view mode = "constant") {
  return oneOp(tensor(x), tensor(y),
               fmt::format(R"(pad(x = x, pad = {}, mode = string("{}"), constant_val = fp16(0)))",
                           ints(amounts), mode));
}

inline Text gather(const Text& indices, std::string_view moreInputs = "") {
  return oneOp(tensor({4}), tensor({2}),
               fmt::format("gather(x = x, indices = {}, axis = int32(0), batch_dims = int32(0), "
                           "validate_indices = bool(false))",
                           indices),
               moreInputs);
}

inline Text slice(const Text& begin, std::string_view moreInputs = "") {
  return oneOp(tensor({4}), tensor({2}),
               fmt::format("slice_by_size(x = x, begin = {}, size = {})", begin, ints({2})),
               moreInputs);
}

inline Text argmax(std::int64_t size) {
  return oneOp(tensor({size, 3}), tensor({3}, int32), "reduce_argmax(x = x, axis = int32(0))");
}

inline Text chain(int length) {
  Text statements;
  for (int i = 1; i < length; ++i) {
    statements += fmt::format("fp16 v{} = relu(x = v{});\n", i, i - 1);
  }
  return program("fp16 v0", statements + fmt::format("fp16 y = relu(x = v{});", length - 1));
}

inline Text withInputs(int count) {
  Text inputs = "fp16 x0";
  for (int i = 1; i < count; ++i) inputs += fmt::format(", fp16 x{}", i);
  return program(inputs, "fp16 y = relu(x = x0);");
}

inline Text withConstant(std::int64_t elements) {
  return program("fp16 y",
                 fmt::format("{} w = const()[val = {}];", tensor({elements}), blob({elements})));
}

inline Text readsState(std::int64_t width) {
  return oneOp("state<" + tensor({2, width}) + ">", tensor({2, width}), "read_state(input = x)");
}

inline Text attention(std::string_view mask) {
  return keepsType(
      fmt::format("scaled_dot_product_attention(query = x, key = x, value = x{})", mask),
      {1, 2, 2});
}

inline Text logic(std::string_view op) {
  return keepsType(fmt::format("{}(x = x, y = x)", op), {2}, boolean);
}

inline Program read(const Text& text) { return parse(text, "rule.mil", {.checks = Checks::types}); }

}  // namespace milane::passes::rule_programs
