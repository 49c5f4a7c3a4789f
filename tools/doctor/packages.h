// Packages that milane wrote, under Core ML.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "runtime/coreml/compute_plan.h"
#include "tools/coreml_route.h"
#include "tools/doctor/examinations.h"

namespace milane::probing {

/// As `milane compile -o FOLDER.mlpackage` does. Throws Error.
void writeAsPackage(const Program& program, const CompileOptions& options,
                    const std::filesystem::path& folder);

/// One run through Core ML, from states of zeros. `inputs` are converted to the package's types.
/// Throws Error, or DeviceError.
Tensors runPackage(const std::filesystem::path& folder, const Tensors& inputs, bool& didLoad);

/// `differs` if Core ML puts an op elsewhere than predicted. Only the aside has the ops' names.
Outcome comparePlans(const coreml::ComputePlan& plan,
                     std::span<const tools::PredictedOp> predicted);

/// The same for the package in `folder`; `skipped` where Core ML gives no plan. Throws Error, or
/// DeviceError.
Outcome examinePlan(const std::filesystem::path& folder, Chip chip);

std::vector<Examination> packageExaminations();

}  // namespace milane::probing
