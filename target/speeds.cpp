// Other people's measurements, or the middle of their range. Where a comment says so, figures are
// fitted to the times that ANEForge, ane-guide, maderix/ANE and the M6 study recorded.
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
    // Fitted: one large matmul, less the time of its ports.
    {"matrix_product", "TFLOPS", 1e12, &Speeds::matrixRate,
     {12, unmeasured, unmeasured, 9, 15, unmeasured}},
    // Fitted for h16.
    {"weight_stream", "GB/s", 1e9, &Speeds::weightRate,
     {51, unmeasured, unmeasured, 50, 145, 150}},
    // Fitted. Up to h17 but for h15, the recordings include a copy by the host.
    {"activation_stream", "GB/s", 1e9, &Speeds::activationRate,
     {5.5, 2.6, 40, 10, 22, 37.5}},
    // Fitted for h14 and h17. h18 was timed only through Core ML, which adds its own share.
    {"dispatch", "us", 1e-6, &Speeds::dispatch,
     {210, 150, unmeasured, 95, 72, 260}},
    // Fitted, to chains of small convolutions.
    {"layer", "us", 1e-6, &Speeds::layer,
     {unmeasured, unmeasured, unmeasured, unmeasured, unmeasured, 2}},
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
