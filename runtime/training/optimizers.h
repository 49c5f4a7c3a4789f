// The update rules.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "milane/training.h"
#include "runtime/training/progress.h"

namespace milane::runtime {

/// As checkpoints spell them.
std::string_view optimizerName(const Optimizer& optimizer);
std::vector<std::string_view> momentNames(const Optimizer& optimizer);

/// `number` counts the updates from 1.
void applyUpdate(const Optimizer& optimizer, std::int64_t number, std::span<const float> gradient,
                 MasterWeight& weight);

}  // namespace milane::runtime
