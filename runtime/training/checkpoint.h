// Checkpoints. docs/formats.md describes the file.
#pragma once

#include <filesystem>

#include "milane/training.h"
#include "runtime/training/progress.h"

namespace milane::runtime {

void saveCheckpoint(const Progress& progress, const Optimizer& optimizer,
                    const std::filesystem::path& file);

/// Throws Error unless the file holds exactly the parameters of `like`, and state for `optimizer`.
Progress loadCheckpoint(const Progress& like, const Optimizer& optimizer,
                        const std::filesystem::path& file);

}  // namespace milane::runtime
