// The right factor is packed a slab at a time, which fits the second-level cache. The left one is
// read where it lies, so it should be the larger.
#include "ir/tensor/kernels/gemm.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "ir/tensor/kernels/tiles.h"
#include "ir/tensor/kernels/transposition.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::ir {
namespace {

/// A longer sum is made of parts of at most so many terms. Changing this changes rounding.
constexpr int64_t deepestSlab = 512;
constexpr int64_t shortSlab = Upcoming::shortRow;
constexpr int64_t narrowestSlab = 128;
constexpr int64_t widestSlab = 256;
constexpr int64_t slabElements = deepestSlab * narrowestSlab;
/// The rows whose sums are stored together.
constexpr int64_t blockHeight = 8 * tileHeight;

int64_t partsOf(int64_t size, int64_t part) { return (size + part - 1) / part; }
int64_t roundedUp(int64_t size, int64_t part) { return partsOf(size, part) * part; }

/// Each thread keeps one, since fresh memory costs more than a small product.
struct alignas(64) Workspace {
  float slab[slabElements];
  float left[blockHeight * deepestSlab];
  float sums[blockHeight * widestSlab];
  float turned[blockHeight * widestSlab];

  static Workspace& ofThisThread() {
    thread_local const auto workspace = std::make_unique_for_overwrite<Workspace>();
    return *workspace;
  }
};

void readBlock(MatrixView matrix, IndexRange rows, IndexRange columns, float* target,
               int64_t stride) {
  if (matrix.isTransposed) {
    return transposeMatrix(matrix.data + columns.first * matrix.stride + rows.first, matrix.stride,
                           target, stride, rows.size(), columns.size());
  }
  vectorised([=](auto) {
    // The processor does not foresee reads that are a page apart.
    constexpr int64_t lead = 16, perLine = 16;
    const auto start = [&](int64_t row) { return matrix.data + row * matrix.stride; };
    for (int64_t row = rows.first; row < rows.last; ++row) {
      const float* ahead = start(std::min(row + lead, rows.last - 1));
      for (int64_t i = columns.first; i <= columns.last; i += perLine)
        __builtin_prefetch(ahead + i, 0, 2);
      copyShort(start(row) + columns.first, columns.size(), target + (row - rows.first) * stride);
    }
  });
}

/// Sets those rows and columns of the result to `sums` plus `addend`.
void store(const Product& product, Addend addend, IndexRange rows, IndexRange columns,
           MatrixView sums) {
  static constexpr float nothing = 0;
  if (!addend.data) addend = {&nothing};
  vectorised([=, count = columns.size()](auto) {
    for (int64_t row = rows.first; row < rows.last; ++row) {
      const float* in = sums.data + (row - rows.first) * sums.stride;
      const float* extra = addend.data + row * addend.rowStep + columns.first * addend.columnStep;
      float* out = product.result + row * product.resultStride + columns.first;
      if (addend.columnStep == 0) {
        std::transform(in, in + count, out, [value = *extra](float sum) { return sum + value; });
      } else if (extra == out) {  // Compilers vectorise the next loop only for separate arrays.
        for (int64_t i = 0; i < count; ++i) out[i] += in[i];
      } else {
        for (int64_t i = 0; i < count; ++i) out[i] = in[i] + extra[i];
      }
    }
  });
}

class Multiplication {
 public:
  /// If `isTurned`, the factors are those of the result's transpose. `stored` is what `right`
  /// reads, if that lies in memory.
  Multiplication(const Product& product, MatrixView left, ReadBlock right, bool isTurned,
                 std::optional<MatrixView> stored)
      : product_(product),
        left_(left),
        right_(right),
        stored_(stored),
        isTurned_(isTurned),
        rows_(isTurned ? product.columns : product.rows),
        columns_(isTurned ? product.rows : product.columns) {}

  void run() const {
    if (rows_ == 0 || columns_ == 0) return;
    const int64_t parts = std::max<int64_t>(partsOf(product_.inner, deepestSlab), 1);
    const int64_t depth = partsOf(product_.inner, parts);
    // For a few rows against a weight, packing is much of the work, and a panel should stay in the
    // cache of the core that packed it.
    const bool isShort = !isTurned_ && rows_ <= widestSlab && columns_ >= 4 * shortSlab;
    const int64_t widest = depth * widestSlab <= slabElements ? widestSlab : narrowestSlab;
    const int64_t width = isShort ? shortSlab : widest;
    const auto doColumns = [&](int64_t slab) {
      const IndexRange columns{slab * width, std::min((slab + 1) * width, columns_)};
      for (int64_t part = 0; part < parts; ++part) {
        const IndexRange terms{part * depth, std::min((part + 1) * depth, product_.inner)};
        doSlab(terms, columns, isShort ? following(terms, columns) : Upcoming());
      }
    };
    // With many slabs, each thread takes whole ones. Else they share the work of each.
    constexpr int64_t many = 12;
    const int64_t slabs = partsOf(columns_, width);
    if (isShort || slabs >= many)
      return parallelItems(slabs, costOfProduct(rows_, width, depth), doColumns);
    for (int64_t slab = 0; slab < slabs; ++slab) doColumns(slab);
  }

 private:
  /// The slab that this thread is likely to pack after that one.
  Upcoming following(IndexRange terms, IndexRange columns) const {
    const bool isLast = terms.last == product_.inner;
    const int64_t row = isLast ? 0 : terms.last, column = isLast ? columns.last : columns.first;
    if (!stored_ || stored_->isTransposed || column == columns_) return {};
    return {stored_->data + row * stored_->stride + column, stored_->stride,
            std::min(terms.size(), product_.inner - row)};
  }

  void doSlab(IndexRange terms, IndexRange columns, Upcoming upcoming) const {
    float* const slab = Workspace::ofThisThread().slab;
    const int64_t depth = terms.size();
    parallelItems(partsOf(columns.size(), panelWidth_), 4 * depth * panelWidth_, [&](int64_t i) {
      const int64_t first = columns.first + i * panelWidth_;
      const IndexRange some{first, std::min(first + panelWidth_, columns.last)};
      float* const panel = slab + i * panelWidth_ * depth;
      if (some.size() < panelWidth_) std::fill_n(panel, panelWidth_ * depth, 0);
      if (depth > 0) right_(terms, some, panel, panelWidth_);
    });
    const int64_t height = std::min(blockHeight, roundedUp(partsOf(rows_, 8), tileHeight));
    parallelItems(partsOf(rows_, height),
                  costOfProduct(height, roundedUp(columns.size(), 8), depth), [&](int64_t i) {
                    doBlock({i * height, std::min((i + 1) * height, rows_)}, terms, columns, slab,
                            upcoming.after(i * height / tileHeight, depth));
                  });
  }

  void doBlock(IndexRange rows, IndexRange terms, IndexRange columns, const float* slab,
               Upcoming upcoming) const {
    Workspace& work = Workspace::ofThisThread();
    MatrixView left{work.left, terms.size()};
    if (left_.isTransposed) {
      readBlock(left_, rows, terms, work.left, left.stride);
    } else {
      left = {left_.data + rows.first * left_.stride + terms.first, left_.stride};
    }
    const int64_t stride = roundedUp(columns.size(), panelWidth_);
    multiplyTiles({rows.size(), columns.size(), terms.size(), left.data, left.stride, slab,
                   work.sums, stride, upcoming});
    const Addend addend =
        terms.first == 0 ? product_.addend : Addend{product_.result, product_.resultStride, 1};
    if (!isTurned_) return store(product_, addend, rows, columns, {work.sums, stride});
    transposeMatrix(work.sums, stride, work.turned, blockHeight, columns.size(), rows.size());
    store(product_, addend, columns, rows, {work.turned, blockHeight});
  }

  const Product& product_;
  MatrixView left_;
  ReadBlock right_;
  std::optional<MatrixView> stored_;
  bool isTurned_;
  int64_t rows_, columns_;
  int64_t panelWidth_ = panelWidth();
};

}  // namespace

void multiply(const Product& product, MatrixView left, MatrixView right) {
  // A linear layer's weight is larger than its input, and is stored as a left factor should be.
  const bool isTurned = right.isTransposed && product.columns > product.rows;
  if (isTurned) {
    std::swap(left, right);
    left.isTransposed = false;
    right.isTransposed = !right.isTransposed;
  }
  const auto read = [&](IndexRange rows, IndexRange columns, float* target, int64_t stride) {
    readBlock(right, rows, columns, target, stride);
  };
  Multiplication(product, left, read, isTurned, right).run();
}

void multiply(const Product& product, MatrixView left, ReadBlock right) {
  Multiplication(product, left, right, false, std::nullopt).run();
}

}  // namespace milane::ir
