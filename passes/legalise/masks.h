// Attention masks in fp16.
#pragma once

namespace milane::passes {

/// What Apple advises: low enough to mask, with room left to add a score.
inline constexpr double maskedScore = -40000;

}  // namespace milane::passes
