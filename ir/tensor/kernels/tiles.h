// The inner loops of a matrix product, whose right factor has been packed for them.
#pragma once

#include <cstdint>

namespace milane::ir {

/// How many rows of the left factor share each load from the right one.
inline constexpr std::int64_t tileHeight = 6;

/// The right factor is cut into panels of so many columns. A panel is stored row after row, and the
/// next one follows it. The last one has zeros in the columns that the factor lacks.
std::int64_t panelWidth();

/// Rows of a matrix, of `shortRow` elements each, that will be read next and that no cache holds.
struct Upcoming {
  static constexpr std::int64_t shortRow = 64;
  /// A tile fetches one row for so many of its terms.
  static constexpr std::int64_t pace = 16;

  const float* data = nullptr;
  std::int64_t stride = 0, rows = 0;

  /// What is left once `tiles` of that depth have fetched their rows.
  Upcoming after(std::int64_t tiles, std::int64_t depth) const {
    const std::int64_t done = tiles * (depth / pace);
    return done < rows ? Upcoming{data + done * stride, stride, rows - done} : Upcoming{};
  }
};

struct Tiles {
  std::int64_t rows, columns, depth;
  const float* left;
  std::int64_t leftStride;
  /// Aligned to 64 bytes.
  const float* panels;
  /// Gets the product, with `columns` rounded up to whole panels.
  float* sums;
  std::int64_t sumsStride;
  Upcoming upcoming;
};

/// Each sum takes its terms in order, with fused multiply-adds where the processor has them.
void multiplyTiles(const Tiles& tiles);

}  // namespace milane::ir
