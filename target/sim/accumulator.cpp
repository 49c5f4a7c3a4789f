// Only an overflow depends on the order of a sum. So sums that the lengths of their two vectors
// keep from it, which is nearly all, are added in vectors of integers with no test. The others are
// followed term by term.
#include "target/sim/accumulator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::target::sim {
namespace {

using std::int32_t;
using std::int64_t;

constexpr int64_t tileRows = 4;
constexpr int64_t blockRows = 256;
constexpr int64_t blockColumns = 128;
/// A block's width is a multiple of this, which no tile is wider than.
constexpr int64_t widestTile = 32;
constexpr double overflowInSteps = sumOverflow / sumStep;
constexpr int32_t magnitudeBits = 0x7FFFFFFF;

/// The bits of the least magnitude that is not dropped as the other factor of `a`.
int32_t leastPartnerOf(float a) {
  const int32_t exponent = std::max(((std::bit_cast<int32_t>(a) & magnitudeBits) >> 23) - 127, -14);
  return exponent >= -2 ? 0 : (127 - 16 - exponent) << 23;
}

/// One row of the left matrix, in steps.
struct Row {
  std::vector<float> factors;
  std::vector<int32_t> leastPartners;
  double bias = 0, length = 0;

  void prepare(float givenBias) {
    const int64_t inner = std::ssize(factors);
    float* values = factors.data();
    int32_t* least = leastPartners.data();
    for (int64_t k = 0; k < inner; ++k) {
      least[k] = leastPartnerOf(values[k]);
      values[k] *= static_cast<float>(1 / sumStep);
    }
    const auto squared = [=](int64_t k) { return values[k] * values[k]; };
    length = std::sqrt(ir::foldInLanes(inner, 0.0F, squared, std::plus()));
    bias = std::round(givenBias / sumStep);
  }
};

/// Some columns of the right matrix, and zeros after them.
struct Columns {
  std::vector<float> values;
  int64_t stride;
  /// Of the longest column.
  double length = 0;
};

template <int lanes>
struct Vector {
  // NOLINTBEGIN(modernize-use-using): GCC drops the attribute from an alias.
  typedef float Floats __attribute__((vector_size(lanes * 4)));
  typedef int32_t Integers __attribute__((vector_size(lanes * 4)));
  // NOLINTEND(modernize-use-using)
};

/// The sums of `height` rows with `width` vectors of columns. A product of two fp16 numbers has 22
/// digits, so fp32 holds it exactly, and also with half a step added.
template <int lanes, int height, int width>
void addTile(const Row* rows, const Columns& columns, int64_t first, double (*sums)[blockColumns]) {
  using Floats = typename Vector<lanes>::Floats;
  using Integers = typename Vector<lanes>::Integers;
  constexpr int32_t oneHalf = std::bit_cast<int32_t>(0.5F);
  Integers totals[height][width] = {};
  const int64_t inner = std::ssize(rows->factors);
  for (int64_t k = 0; k < inner; ++k) {
#pragma GCC unroll 4
    for (int v = 0; v < width; ++v) {
      Floats b;
      std::memcpy(&b, &columns.values[k * columns.stride + first + v * lanes], sizeof b);
      const Integers magnitude = reinterpret_cast<Integers>(b) & magnitudeBits;
      const Integers half = (reinterpret_cast<Integers>(b) & ~magnitudeBits) | oneHalf;
#pragma GCC unroll 4
      for (int r = 0; r < height; ++r) {
        const float a = rows[r].factors[k];
        const Integers sign = (Integers{} + std::bit_cast<int32_t>(a)) & ~magnitudeBits;
        const Floats product = a * b + reinterpret_cast<Floats>(half ^ sign);
        const Integers isDropped = (magnitude - rows[r].leastPartners[k]) >> 31;
        totals[r][v] += __builtin_convertvector(product, Integers) & ~isDropped;
      }
    }
  }
  int32_t steps[height][width * lanes];
  std::memcpy(steps, totals, sizeof steps);
  for (int r = 0; r < height; ++r) {
    for (int i = 0; i < width * lanes; ++i) {
      sums[r][first + i] = (rows[r].bias + steps[r][i]) * sumStep;
    }
  }
}

/// The same for one row whose sums might overflow.
void followRow(const Row& row, const Columns& columns, int64_t count, double* sums) {
  const auto stuck = [](double sum) {
    return std::abs(sum) >= overflowInSteps ? sum * INFINITY : sum;
  };
  std::fill_n(sums, count, stuck(row.bias));
  for (int64_t k = 0; k < std::ssize(row.factors); ++k) {
    const float* b = &columns.values[k * columns.stride];
    const double a = row.factors[k];
    const double least = std::bit_cast<float>(row.leastPartners[k]);
    for (int64_t i = 0; i < count; ++i) {
      const double product = a * b[i];
      const double steps = std::trunc(product + std::copysign(0.5, product));
      sums[i] = stuck(sums[i] + (std::abs(b[i]) >= least ? steps : 0));
    }
  }
  for (int64_t i = 0; i < count; ++i) sums[i] *= sumStep;
}

template <class Unit>
void addRows(std::span<const Row> rows, const Columns& columns, int64_t count,
             double (*sums)[blockColumns]) {
  const auto isSafe = [&](const Row& row) {
    // By Cauchy and Schwarz. The factor allows for the rounding of the two lengths.
    const double most = 1.1 * row.length * columns.length + static_cast<double>(row.factors.size());
    return std::abs(row.bias) + most < overflowInSteps;
  };
  constexpr int lanes = Unit::lanes;
  constexpr int width = Unit::registers / 16;
  if (rows.size() == tileRows && std::ranges::all_of(rows, isSafe)) {
    int64_t first = 0;
    for (; first + lanes < count; first += int64_t{width} * lanes) {
      addTile<lanes, tileRows, width>(rows.data(), columns, first, sums);
    }
    if (first < count) addTile<lanes, tileRows, 1>(rows.data(), columns, first, sums);
    return;
  }
  for (const Row& row : rows) {
    if (isSafe(row)) {
      for (int64_t i = 0; i < count; i += lanes) addTile<lanes, 1, 1>(&row, columns, i, sums);
    } else {
      followRow(row, columns, count, *sums);
    }
    ++sums;
  }
}

void addBlock(const MatrixProducts& products, int64_t product, ir::IndexRange rowRange,
              ir::IndexRange columnRange) {
  const int64_t inner = products.inner;
  const int64_t count = columnRange.size();
  Columns columns{{}, (count + widestTile - 1) / widestTile * widestTile};
  columns.values.resize(inner * columns.stride);
  products.readColumns(product, columnRange, columns.values.data(), columns.stride);
  std::vector<Row> rows(std::min(tileRows, rowRange.size()),
                        {std::vector<float>(inner), std::vector<int32_t>(inner)});
  ir::vectorised([&](auto unit) {
    float squares[blockColumns] = {};
    for (int64_t k = 0; k < inner; ++k) {
      const float* b = &columns.values[k * columns.stride];
      for (int64_t i = 0; i < count; ++i) squares[i] += b[i] * b[i];
    }
    columns.length = std::sqrt(std::ranges::max(squares));

    double sums[tileRows][blockColumns];
    for (int64_t first = rowRange.first; first < rowRange.last; first += tileRows) {
      const int64_t height = std::min(tileRows, rowRange.last - first);
      for (int64_t r = 0; r < height; ++r) {
        rows[r].prepare(products.readRow(product, first + r, rows[r].factors.data()));
      }
      addRows<decltype(unit)>(std::span(rows).first(height), columns, count, sums);
      for (int64_t r = 0; r < height; ++r) {
        products.write(product, first + r, columnRange.first, std::span(sums[r]).first(count));
      }
    }
  });
}

}  // namespace

void accumulate(const MatrixProducts& products) {
  const int64_t down = (products.rows + blockRows - 1) / blockRows;
  const int64_t across = (products.columns + blockColumns - 1) / blockColumns;
  const int64_t cost = std::min(products.rows, blockRows) * widestTile * (products.inner + 1);
  parallelItems(products.count * down * across, cost, [&](int64_t block) {
    const int64_t row = block % down * blockRows;
    const int64_t column = block / down % across * blockColumns;
    addBlock(products, block / down / across, {row, std::min(row + blockRows, products.rows)},
             {column, std::min(column + blockColumns, products.columns)});
  });
}

}  // namespace milane::target::sim
