// Fourier transforms, as products with a table, and windows for them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "grammar/onnx/operators.h"
#include "support/limits.h"

namespace milane::grammar::onnx {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

/// cos(2 pi * part / whole), which is exact at each quarter of a turn.
double cosineOfShare(int64_t part, int64_t whole) {
  part = (part % whole + whole) % whole;
  if (4 * part == whole || 4 * part == 3 * whole) return 0;
  return std::cos(fullTurn * static_cast<double>(part) / static_cast<double>(whole));
}

/// [2 * bins, parts, length]: row 2k gives the real part of bin k and row 2k + 1 the imaginary one,
/// from a signal that has 1 part, or 2 if it is complex.
Term fourierTable(const Node& node, int64_t length, int64_t parts, bool isOneSided,
                  bool isInverse) {
  node.require(length >= 1, "its length must be at least 1, but is {}", length);
  node.require(parts == 1 || parts == 2, "the last axis of its signal must have size 1 or 2");
  const int64_t bins = isOneSided ? length / 2 + 1 : length;
  node.emitter().reserve(elementCount(Shape{2, bins, parts, length}));
  Buffer<float> table({2 * bins, parts, length});
  const double factor = isInverse ? 1 / static_cast<double>(length) : 1;
  for (int64_t i = 0; i < table.size(); ++i) {
    const int64_t sample = i % length, part = i / length % parts, row = i / length / parts;
    // In quarters of a turn, since to multiply by i is to add one.
    const int64_t angle =
        4 * (row / 2 * sample % length) * (isInverse ? 1 : -1) + (part - row % 2) * length;
    table[i] = static_cast<float>(factor * cosineOfShare(angle, 4 * length));
  }
  return node.emitter().term(table.finish().to(node[0].dtype()));
}

/// The last axis becomes [bins, 2].
Term asComplex(const Term& x) {
  return x.reshape(
      concat({x.sizes(0, x.rank() - 1), x.emitter().integers({x.fixedExtent(-1) / 2, 2})}));
}

Results shortTimeTransform(const Node& node) {
  node.requireRank(0, 2, 3);
  const Term signal = node[0].rank() == 2 ? node[0].unsqueeze({1}) : node[0].moveAxis(2, 1);
  const int64_t length = node.has(3) ? node.wholeNumber(3) : node[2].fixedExtent(0);
  Term table =
      fourierTable(node, length, signal.fixedExtent(1), node.flag("onesided", true), false);
  if (node.has(2)) table = table * node[2];
  const Term frames =
      signal.apply(Op::conv, {{"weight", table}, {"strides", Shape{node.wholeNumber(1)}}});
  return asComplex(frames.moveAxis(1, 2));
}

Results fourierTransform(const Node& node) {
  node.requireRank(0, 2, limits::rank);
  const int64_t axis = node[0].axis(node.has(2) ? node.wholeNumber(2)
                                                : node.integer("axis", node.opset() < 20 ? 1 : -2));
  const bool isOneSided = node.flag("onesided"), isInverse = node.flag("inverse");
  if (isOneSided && isInverse) node.refuse("an inverse that is one-sided");
  const Term signal = node[0].moveAxis(axis, -1);
  const int64_t given = signal.fixedExtent(-1), parts = signal.fixedExtent(-2);
  const int64_t length = node.has(1) ? node.wholeNumber(1) : given, used = std::min(given, length);
  const Term table = fourierTable(node, length, parts, isOneSided, isInverse).slice(2, 0, used);
  const Term rows = signal.slice(-1, 0, used)
                        .reshape(concat({signal.sizes(0, signal.rank() - 2),
                                         node.emitter().integers({parts * used})}));
  return asComplex(matmul(rows, table.reshape(Shape{table.extent(0), -1}), true))
      .moveAxis(-2, axis);
}

/// a0 - a1 cos(t) + a2 cos(2t).
Term cosineWindow(const Node& node, double a0, double a1, double a2) {
  const Term period = node[0].cast(fp32) - (node.flag("periodic", true) ? 0 : 1);
  const Term angles = countTo(node[0]).cast(fp32) * (fullTurn / period);
  return (a0 - angles.apply(Op::cos) * a1 + (angles * 2).apply(Op::cos) * a2)
      .cast(node.type("output_datatype", fp32));
}

Results hammingWindow(const Node& node) {
  const double alpha = node.opset() < 29 ? 25.0 / 46 : 0.54;
  return cosineWindow(node, node.real("alpha", alpha), node.real("beta", 1 - alpha), 0);
}

}  // namespace

Operators signalOperators() {
  static constexpr Operator all[] = {
      {"BlackmanWindow", [](const Node& n) -> Results { return cosineWindow(n, 0.42, 0.5, 0.08); }},
      {"DFT", fourierTransform, "Of a known length, up to a few thousand; no one-sided inverse"},
      {"HammingWindow", hammingWindow},
      {"HannWindow", [](const Node& n) -> Results { return cosineWindow(n, 0.5, 0.5, 0); }},
      {"STFT", shortTimeTransform, "Frames of a known length, up to a few thousand"},
  };
  return all;
}

}  // namespace milane::grammar::onnx
