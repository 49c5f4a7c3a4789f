// Ops that put a border around a tensor.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/operation.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// The widths before and after every axis of `x`, as far as they are known.
PartialInts borderWidths(const Call& call) {
  const Shape& x = call.shape("x");
  const int64_t full = 2 * rankOf(x);
  const int64_t given = call.shape("pad")[0];
  if (given == unknownSize) return PartialInts(full);
  if (given % 2 != 0 || given > full) {
    call.fail("pad", Code::shapeMismatch,
              "'pad' must hold at most {} for 'x' of shape {}, but has {}",
              countOf(rankOf(x), "pair"), shapeText(x), countOf(given, "entry", "entries"));
  }
  if (given != full && !isFixedBeforeRun(*call.op().operand("pad"))) {
    call.requireShape("pad", Shape{full}, "unless it is a constant");
  }
  PartialInts widths = call.partialIntegers("pad");
  widths.insert(widths.begin(), full - given, int64_t{0});
  return widths;
}

/// Apple documents that a reflected or replicated border is no wider than its axis, but coremltools
/// writes wider ones, and gives them numpy's meaning.
void checkWidth(const Call& call, int64_t axis, int64_t width) {
  if (width < 0) {
    call.fail("pad", Code::argumentValue, "'pad' must be at least 0, but holds {}", width);
  }
  const std::string_view mode = call.text("mode");
  if (width > 0 && mode != "constant" && call.shape("x")[axis] == 0) {
    call.fail("pad", Code::argumentValue,
              "\"{}\" needs an element to copy, but axis {} of 'x' of shape {} is empty", mode,
              axis, shapeText(call.shape("x")));
  }
}

Type inferPad(const Call& call) {
  const PartialInts widths = borderWidths(call);
  Type result = call.type("x");
  for (int64_t i = 0; i < std::ssize(widths); ++i) {
    checkWidth(call, i / 2, widths[i].value_or(0));
    result.shape[i / 2] = addSizes(result.shape[i / 2], widths[i].value_or(unknownSize));
  }
  return result;
}

Tensor evaluatePad(const Call& call) {
  const Tensor& x = call.tensor("x");
  const PartialInts widths = borderWidths(call);
  const std::string_view mode = call.text("mode");
  const Window whole = Window::whole(call.resultShape());
  RawBuffer result(x.dtype(), whole.shape);
  const auto copy = [&](const std::byte* source, const Window& from, const Window& to) {
    copyWindow(source, from, result.bytes(), to, byteSize(x.dtype(), 1));
  };

  if (mode == "constant") {
    copy(call.tensor("constant_val").bytes().data(), {whole.shape, Shape(whole.shape.size())},
         whole);
  }
  Window middle = whole;
  for (int64_t axis = 0; axis < call.rank("x"); ++axis) {
    middle.slice(axis, *widths[2 * axis], x.shape()[axis]);
  }
  copy(x.bytes().data(), Window::whole(x.shape()), middle);
  if (mode == "constant") return result.finish();

  // Each axis copies whole slices of the result, so the last one to reach a corner gets it right.
  for (int64_t axis = 0; axis < call.rank("x"); ++axis) {
    const int64_t mirror = mode == "reflect" && x.shape()[axis] > 1 ? 1 : 0;
    const auto extend = [&](int64_t edge, int64_t width, int64_t outward) {
      // A reflection that runs out of elements goes on about its new edge, with twice as many.
      for (int64_t reach = mirror ? x.shape()[axis] - 1 : width; width > 0; reach *= 2) {
        const int64_t count = std::min(reach, width);
        copy(result.bytes(),
             Window(whole).slice(axis, edge - mirror * outward, count, -mirror * outward),
             Window(whole).slice(axis, edge + outward, count, outward));
        edge += count * outward;
        width -= count;
      }
    };
    const int64_t before = *widths[2 * axis];
    extend(before, before, -1);
    extend(before + x.shape()[axis] - 1, *widths[2 * axis + 1], 1);
  }
  return result.finish();
}

}  // namespace

void declarePadding(OpTable& ops) {
  ops.declare(Op::pad,
              "Adds `pad[2i]` elements before, and `pad[2i + 1]` after, each of the last few axes: "
              "`constant_val`, a reflection about the edge, or copies of the edge.")
      .where(T, floats)
      .param(input("x", T))
      .param(input("pad", int32).rank(1).as(Role::padding))
      .param(choice("mode", {"constant", "reflect", "replicate"}).byDefault("constant"))
      .param(scalar("constant_val", T).byDefault(0.0))
      .infer(inferPad)
      .evaluate(evaluatePad)
      .axes(AxisRule::aligned)
      .trustedOnAne();
}

}  // namespace milane::ir
