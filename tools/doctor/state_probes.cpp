// Probes of what a KV cache needs to stay on the device. One project runs each of these forms, and
// others saw refusals, so they are spelt as that project spells them.
#include <fmt/format.h>

#include "tools/doctor/probe_text.h"
#include "tools/doctor/probes.h"

namespace milane::probing {
namespace {

using std::int64_t;

constexpr int64_t cacheRows = 16;
constexpr int64_t cacheWidth = 32;
constexpr int64_t cachePosition = 5;

Shape rowsShape(int64_t rows) { return {1, 1, rows, cacheWidth}; }

/// No two elements are alike, and twice each is exact in fp16.
double cacheElement(int64_t index) { return static_cast<double>(index + 1); }
Tensor wholeCache() { return tabulate(rowsShape(cacheRows), cacheElement); }

Tensor positionTensor() { return Tensor({1}, std::vector{std::int32_t{cachePosition}}); }

/// A statement that joins the four entries, of which the third is known only at run time.
std::string cornerText(std::string_view name, int64_t leading, std::string_view row, int64_t last) {
  return fmt::format(
      "tensor<int32, [4]> {0} = concat(values = ({1}([{2}]), {1}([{2}]), {3}, {1}([{4}])), "
      "axis = int32(0), interleave = bool(false));\n",
      name, "tensor<int32, [1]>", leading, row, last);
}

Probe nativeStateProbe() {
  const Shape shape{1, 8, 1, 32};
  const Tensor first = tabulate(shape, cacheElement);
  const auto both = [](int64_t i) { return cacheElement(i) + 2 * smallInteger(i); };
  return {.name = "native-state",
          .question = "Does a state keep its value on the device between two runs?",
          .mil = programText(fmt::format("state<{0}> total, {0} x", typeText(shape)),
                             fmt::format("{0} before = read_state(input = total);\n"
                                         "{0} sum = add(x = before, y = x);\n"
                                         "write_state(data = sum, input = total);\n"
                                         "{0} after = read_state(input = total);\n"
                                         "{0} y = add(x = after, y = x);",
                                         typeText(shape))),
          .inputs = {{"x", smallIntegers(shape)}},
          .expected = {{"y", tabulate(shape, both)}},
          .ifAccepted = "A state can be updated in place.",
          .ifRefused = "A state must be an input and an output, as is recorded for the M1.",
          .ifWrong = "The device does not keep a state in the surface that is bound to it.",
          .earlierInputs = {{{"x", first}}}};
}

Probe positionedSliceProbe() {
  const Shape part = rowsShape(2);
  const auto twice = [](int64_t i) { return 2 * cacheElement(cachePosition * cacheWidth + i); };
  return {.name = "position-slice",
          .question = "May an int32 input say where slice_by_size begins?",
          .mil = programText(
              fmt::format("tensor<int32, [1]> position, {} x", typeText(rowsShape(cacheRows))),
              cornerText("begin", 0, "position", 0) +
                  fmt::format("{0} rows = slice_by_size(x = x, begin = begin, "
                              "size = tensor<int32, [4]>([1, 1, 2, {1}]));\n"
                              "{0} y = add(x = rows, y = rows);",
                              typeText(part), cacheWidth)),
          .inputs = {{"position", positionTensor()}, {"x", wholeCache()}},
          .expected = {{"y", tabulate(part, twice)}},
          .ifAccepted = "Rows can be read at a position that changes.",
          .ifRefused = "A slice must begin at a constant.",
          .ifWrong = "The position is ignored or misread."};
}

/// The recorded form updates a state, so this does too.
Probe positionedUpdateProbe() {
  const Shape whole = rowsShape(cacheRows);
  const std::string noMask = "tensor<bool, [4]>([false, false, false, false])";
  const auto updated = [](int64_t i) {
    return i / cacheWidth == cachePosition ? 2 * cacheElement(i % cacheWidth) : 0;
  };
  return {
      .name = "position-update",
      .question = "May an int32 input say which row of a state slice_update writes?",
      .mil = programText(
          fmt::format("state<{}> cache, tensor<int32, [1]> position, {} x", typeText(whole),
                      typeText(rowsShape(1))),
          "tensor<int32, [1]> next = add(x = position, y = tensor<int32, [1]>([1]));\n" +
              cornerText("begin", 0, "position", 0) + cornerText("end", 1, "next", cacheWidth) +
              fmt::format("{0} before = read_state(input = cache);\n"
                          "{0} changed = slice_update(x = before, update = x, begin = begin, "
                          "end = end, stride = tensor<int32, [4]>([1, 1, 1, 1]), "
                          "begin_mask = {1}, end_mask = {1}, squeeze_mask = {1});\n"
                          "write_state(data = changed, input = cache);\n"
                          "{0} after = read_state(input = cache);\n"
                          "{0} y = add(x = after, y = after);",
                          typeText(whole), noMask)),
      .inputs = {{"position", positionTensor()}, {"x", tabulate(rowsShape(1), cacheElement)}},
      .expected = {{"y", tabulate(whole, updated)}},
      .ifAccepted = "A KV cache can be indexed on the device.",
      .ifRefused = "A KV cache needs a mask or a shift. See whether native-state was refused too.",
      .ifWrong = "The position is ignored or misread."};
}

Probe gatherProbe() {
  constexpr int64_t count = 4;
  const auto row = [](int64_t i) { return (7 * i + 3) % cacheRows; };
  const auto gathered = [&](int64_t i) {
    return 2 * cacheElement(row(i / cacheWidth) * cacheWidth + i % cacheWidth);
  };
  const Shape indices{1, 1, 1, count};
  return {.name = "gather-uint16",
          .question = "Does gather take uint16 indices that are an input?",
          .mil = programText(
              fmt::format("{} indices, {} x", typeText(indices, DType::uint16),
                          typeText(rowsShape(cacheRows))),
              fmt::format("{0} flat = reshape(x = indices, shape = tensor<int32, [1]>([{1}]));\n"
                          "{2} rows = gather(x = x, indices = flat, axis = int32(2), "
                          "batch_dims = int32(0), validate_indices = bool(false));\n"
                          "{2} y = add(x = rows, y = rows);",
                          typeText({count}, DType::uint16), count, typeText(rowsShape(count)))),
          .inputs = {{"indices", tabulate(indices, row, DType::uint16)}, {"x", wholeCache()}},
          .expected = {{"y", tabulate(rowsShape(count), gathered)}},
          .ifAccepted = "A look-up can stay on the device.",
          .ifRefused = "A look-up must stay on the CPU.",
          .ifWrong = "The indices are ignored or misread."};
}

}  // namespace

std::vector<Probe> stateProbes() {
  return {nativeStateProbe(), positionedSliceProbe(), positionedUpdateProbe(), gatherProbe()};
}

}  // namespace milane::probing
