// This is the one file that is compiled with fused multiply-adds.
#include "ir/tensor/kernels/tiles.h"

#include <algorithm>
#include <cstring>

#include "ir/tensor/kernels/vectors.h"

namespace milane::ir {
namespace {

using std::int64_t;

/// A tile's sums take three quarters of the registers.
template <class Unit>
constexpr int vectorsPerPanel = Unit::registers / 8;

/// Where a tile fetches memory for later: `step` further with each term, and `stride` further with
/// each `Upcoming::pace` of them.
struct Lookahead {
  const float* data;
  int64_t stride, step;
};

template <int lanes>
struct Floats {
  using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;
};

/// The first `vectors` vectors of a panel, times `tileHeight` rows. Meanwhile it fetches one line
/// for each step from `ahead` on, since the left factor is often a weight that no cache holds.
template <class Unit, int height, int vectors>
[[gnu::always_inline]] inline void multiplyTile(const float* const* rows, const float* panel,
                                                int64_t depth, Lookahead ahead, float* sums,
                                                int64_t sumsStride) {
  using Vector = typename Floats<Unit::lanes>::Vector;
  Vector tile[height][vectors] = {};
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
    Vector right[vectors];
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) {
      std::memcpy(&right[j], panel + (k * vectorsPerPanel<Unit> + j) * Unit::lanes, sizeof(Vector));
    }
#pragma GCC unroll 6
    for (int i = 0; i < height; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) tile[i][j] += rows[i][k] * right[j];
    }
    __builtin_prefetch(
        ahead.data + k / Upcoming::pace * ahead.stride + k % Upcoming::pace * ahead.step, 0, 2);
  }
#pragma GCC unroll 6
  for (int i = 0; i < height; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) {
      const Vector sum = tile[i][j];
      std::memcpy(sums + i * sumsStride + int64_t{j} * Unit::lanes, &sum, sizeof sum);
    }
  }
}

/// Takes the smallest tile that has room for `rows` and `columns`.
template <class Unit, int vectors = vectorsPerPanel<Unit>, class... Arguments>
[[gnu::always_inline]] inline void multiplyCorner(int64_t rows, int64_t columns,
                                                  Arguments... arguments) {
  if constexpr (vectors > 1) {
    if (columns <= int64_t{vectors - 1} * Unit::lanes)
      return multiplyCorner<Unit, vectors - 1>(rows, columns, arguments...);
  }
  if (rows <= 2) return multiplyTile<Unit, 2, vectors>(arguments...);
  multiplyTile<Unit, tileHeight, vectors>(arguments...);
}

}  // namespace

int64_t panelWidth() {
  return vectorised([]<class Unit>(Unit) { return vectorsPerPanel<Unit> * Unit::lanes; });
}

void multiplyTiles(const Tiles& tiles) {
  vectorised([t = tiles]<class Unit>(Unit) {
    constexpr int64_t width = int64_t{vectorsPerPanel<Unit>} * Unit::lanes;
    // Rows beyond the last repeat it, and their sums are not read.
    const auto row = [&](int64_t i) { return t.left + std::min(i, t.rows - 1) * t.leftStride; };
    for (int64_t top = 0; top < t.rows; top += tileHeight) {
      const Upcoming next = t.upcoming.after(top / tileHeight, t.depth);
      const float* rows[tileHeight];
      for (int64_t i = 0; i < tileHeight; ++i) rows[i] = row(top + i);
      for (int64_t left = 0; left < t.columns; left += width) {
        Lookahead ahead{row(top + tileHeight + left / width % tileHeight), Upcoming::pace, 1};
        // A row that starts inside a cache line reaches into one more.
        if (next.data && left == 0)
          ahead = {next.data, next.stride, Upcoming::shortRow / Upcoming::pace + 1};
        multiplyCorner<Unit>(t.rows - top, t.columns - left, rows, t.panels + left * t.depth,
                             t.depth, ahead, t.sums + top * t.sumsStride + left, t.sumsStride);
      }
    }
  });
}

}  // namespace milane::ir
