// Choosing among the overlapping boxes that an object detector proposes.
#include <algorithm>
#include <cmath>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/ranking.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

constexpr int64_t coordinateCount = 4;

/// From ios17 on, the boxes run along the last axis, and their coordinates or classes before it.
bool hasBoxesLast(const Call& call) { return call.def().since >= Opset::ios17; }

Shape arranged(const Call& call, int64_t batch, int64_t boxes, int64_t fields) {
  return hasBoxesLast(call) ? Shape{batch, fields, boxes} : Shape{batch, boxes, fields};
}

Types inferSuppression(const Call& call) {
  const Shape& given = call.shape("scores");
  const Shape scores = arranged(call, given[0], given[1], given[2]);  // [batch, boxes, classes]
  call.requireShape("boxes", arranged(call, scores[0], scores[1], coordinateCount),
                    fmt::format("for 'scores' of shape {}", shapeText(given)));
  if (scores[2] == 0) {
    call.fail("scores", Code::shapeMismatch, "'scores' must have a class, but has shape {}",
              shapeText(given));
  }
  call.requireAtLeast("max_boxes", 0);
  const int64_t batch = refined(scores[0], call.shape("boxes")[0]);
  const int64_t places = call.integer("max_boxes");
  Types types{{call.dtype("boxes"), arranged(call, batch, places, coordinateCount)},
              {call.dtype("boxes"), arranged(call, batch, places, scores[2])},
              {int32, {batch, places}}};
  if (!hasBoxesLast(call)) types.emplace_back(int32, Shape{batch});
  return types;
}

/// Between the op's own axis order and [batch, boxes, fields], in either direction.
Tensor rearranged(const Call& call, const Tensor& x) {
  return hasBoxesLast(call) ? transposed(x, Shape{0, 2, 1}) : x;
}

/// Each box is its centre's x and y, its width and its height.
float intersectionOverUnion(const float* a, const float* b) {
  const auto overlap = [&](int axis) {
    const float reachA = std::abs(a[axis + 2]) / 2;
    const float reachB = std::abs(b[axis + 2]) / 2;
    return std::max(0.0F, std::min(a[axis] + reachA, b[axis] + reachB) -
                              std::max(a[axis] - reachA, b[axis] - reachB));
  };
  const float shared = overlap(0) * overlap(1);
  return shared > 0 ? shared / (std::abs(a[2] * a[3]) + std::abs(b[2] * b[3]) - shared) : 0;
}

/// The boxes of one image that survive, best first. `scores` is [count, classes].
Shape survivors(const Call& call, const float* boxes, const float* scores, int64_t count,
                int64_t classes) {
  std::vector<float> best(count);
  Shape classOf(count);
  for (int64_t box = 0; box < count; ++box) {
    const float* row = scores + box * classes;
    classOf[box] = std::max_element(row, row + classes) - row;
    best[box] = row[classOf[box]];
  }
  const double leastScore = call.has("score_threshold") ? call.real("score_threshold") : -HUGE_VAL;
  const double mostOverlap = call.real("iou_threshold");
  const bool isPerClass = call.flag("per_class_suppression");
  const int64_t places = call.integer("max_boxes");

  const Elements<int32_t> order(rankedIndices(Tensor({count}, best), 0, count, false));
  Shape kept;
  for (int64_t box : order) {
    if (std::ssize(kept) == places) return kept;
    const auto suppresses = [&](int64_t better) {
      return (!isPerClass || classOf[better] == classOf[box]) &&
             intersectionOverUnion(boxes + better * coordinateCount,
                                   boxes + box * coordinateCount) > mostOverlap;
    };
    if (best[box] >= leastScore && std::ranges::none_of(kept, suppresses)) kept.push_back(box);
  }
  // Apple's tests expect the best box even when it misses the threshold.
  if (kept.empty() && count > 0) kept.push_back(order[0]);
  return kept;
}

Data evaluateSuppression(const Call& call) {
  const Elements<float> boxes(rearranged(call, call.tensor("boxes")));
  const Elements<float> scores(rearranged(call, call.tensor("scores")));
  const int64_t batch = scores.shape()[0];
  const int64_t count = scores.shape()[1];
  const int64_t classes = scores.shape()[2];
  const int64_t places = call.integer("max_boxes");
  Buffer<float> keptBoxes({batch, places, coordinateCount});
  Buffer<float> keptScores({batch, places, classes});
  Buffer<int32_t> indices({batch, places});
  Buffer<int32_t> counts({batch});
  std::ranges::fill(indices, -1);
  for (int64_t image = 0; image < batch && count > 0; ++image) {
    const float* itsBoxes = boxes.data() + image * count * coordinateCount;
    const float* itsScores = scores.data() + image * count * classes;
    for (int64_t box : survivors(call, itsBoxes, itsScores, count, classes)) {
      const int64_t place = image * places + counts[image]++;
      std::copy_n(itsBoxes + box * coordinateCount, coordinateCount,
                  &keptBoxes[place * coordinateCount]);
      std::copy_n(itsScores + box * classes, classes, &keptScores[place * classes]);
      indices[place] = static_cast<int32_t>(box);
    }
  }
  Data results{rearranged(call, keptBoxes.finish()), rearranged(call, keptScores.finish()),
               indices.finish()};
  if (!hasBoxesLast(call)) results.emplace_back(counts.finish());
  return results;
}

}  // namespace

void declareDetectionOps(OpTable& ops) {
  ops.declare(Op::non_maximum_suppression,
              "Keeps up to `max_boxes` of `boxes` ([batch, boxes, 4]: centre x and y, width, "
              "height), best score first, dropping each that overlaps a kept one by more than "
              "`iou_threshold` or, unless it is the best, scores below `score_threshold`. Gives "
              "their coordinates and scores padded with 0, indices padded with -1, and number.")
      .where(T, floats)
      .param(input("boxes", T).rank(3))
      .param(input("scores", T).rank(3))
      .param(scalar("iou_threshold", T))
      .param(scalar("score_threshold", T))
      .param(scalar("max_boxes", int32))
      .param(flag("per_class_suppression", false))
      .infer(4, inferSuppression)
      .evaluate(evaluateSuppression)
      .revise(Opset::ios17)
      .doc(
          "Keeps up to `max_boxes` of `boxes` ([batch, 4, boxes]: centre x and y, width, height), "
          "best score first, dropping each that overlaps a kept one by more than `iou_threshold`. "
          "Gives their coordinates and scores padded with 0, and indices padded with -1.")
      .without("score_threshold")
      .infer(3, inferSuppression);
}

}  // namespace milane::ir
