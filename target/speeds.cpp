// Other people's measurements. Where they give a range, this is its middle.
#include "target/speeds.h"

#include <array>

namespace milane::target {
namespace {

constexpr double unmeasured = 0;

struct Series {
  std::string_view name, unit;
  /// From the unit to operations, bytes and seconds.
  double scale;
  double Speeds::* member;
  /// In the order of Chip.
  std::array<double, 6> values;
};

// clang-format off
constexpr Series allSeries[] = {
    // A deep chain of convolutions; on h18, with one of its two engines.
    {"convolution", "TFLOPS", 1e12, &Speeds::convolutionRate,
     {12, unmeasured, 15.9, 18.6, 19.2, 20.6}},
    // One large matmul.
    {"matrix_product", "TFLOPS", 1e12, &Speeds::matrixRate,
     {3.65, 3.4, unmeasured, 5.4, 9.35, unmeasured}},
    {"weight_stream", "GB/s", 1e9, &Speeds::weightRate,
     {51, unmeasured, unmeasured, unmeasured, 145, 150}},
    // One benchmark up to h17, so that they compare. Another gives h13 10 to 24.
    {"activation_stream", "GB/s", 1e9, &Speeds::activationRate,
     {4.15, 1, unmeasured, 7.7, 22, 37.5}},
    // h18 was timed only through Core ML, which adds its own share.
    {"dispatch", "us", 1e-6, &Speeds::dispatch,
     {210, unmeasured, unmeasured, 102, 90, unmeasured}},
    {"on_chip_tile", "MiB", 1 << 20, &Speeds::onChipBytes,
     {2, 2, unmeasured, 2, 4.5, 2}},
};
// clang-format on

/// Of two neighbours that are equally near, the older one lends its figure.
Figure figureOf(const Series& series, Chip target) {
  for (int distance = 0;; ++distance) {
    for (const int chip :
         {static_cast<int>(target) - distance, static_cast<int>(target) + distance}) {
      if (chip < 0 || chip >= std::ssize(series.values) || series.values[chip] == unmeasured) {
        continue;
      }
      return {series.name, series.values[chip], series.unit, static_cast<Chip>(chip)};
    }
  }
}

}  // namespace

std::vector<Figure> figuresFor(Chip target) {
  std::vector<Figure> figures;
  for (const Series& series : allSeries) figures.push_back(figureOf(series, target));
  return figures;
}

Speeds speedsOf(Chip chip) {
  Speeds speeds{};
  for (const Series& series : allSeries) {
    speeds.*series.member = figureOf(series, chip).value * series.scale;
  }
  return speeds;
}

}  // namespace milane::target
