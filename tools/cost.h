// The statistics of a model on disk, step by step.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "milane/model.h"
#include "milane/statistics.h"

namespace milane::tools {

struct CostOptions {
  /// By default the chip that a folder was compiled for, else this machine's, else `m1`.
  std::optional<Chip> target{};
  /// By default `main`, else the only function.
  std::string function{};
  /// As in StatisticsOptions. A compiled folder takes none.
  InputShapes shapes{};
  WarningHandler onWarning{};
};

struct StepCost {
  /// `cpu` or `ane`.
  Device device;
  /// A CPU step has no padding, and adds nothing to the estimate.
  Statistics statistics;
};

struct Cost {
  Chip target = Chip::m1;
  std::string function;
  /// Empty unless the model is a compiled folder.
  std::vector<StepCost> steps;
  Statistics total;
};

Cost costOf(std::span<const Step> steps, Chip target);
/// Of a compiled folder, or of anything that `load` reads. Opens no weight file. Throws Error.
Cost costOf(const std::filesystem::path& model, const CostOptions& options = {});

/// The JSON document that docs/analysis.md describes.
std::string toJson(const Cost& cost);

}  // namespace milane::tools
