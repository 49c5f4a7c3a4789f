// Ops that read or write the places that a tensor of indices names. Each of the three ways to name
// them has a gather and a scatter.
#include <cmath>
#include <functional>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/picks.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

Shape joined(std::initializer_list<Ints> parts) {
  Shape all;
  for (Ints part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// A call's `indices`, and the tensor that they point into: `x` or `data`.
class Indexing {
 protected:
  explicit Indexing(const Call& call)
      : call_(call),
        name_(call.def().params.front().name),
        table_(call.shape(name_)),
        indices_(call.shape("indices")) {}

  std::string tableText() const {
    return fmt::format("'{}' of shape {}", name_, shapeText(table_));
  }

  /// `batch_dims`, which is at most `most`. Fails unless both tensors have those sizes in common.
  int64_t batchRank(int64_t most) const {
    const int64_t rank = call_.has("batch_dims") ? call_.integer("batch_dims") : 0;
    if (rank < 0 || rank > most) {
      call_.fail("batch_dims", Code::argumentValue,
                 "'batch_dims' must be from 0 to {} for {} and 'indices' of shape {}, but is {}",
                 most, tableText(), shapeText(indices_), rank);
    }
    if (!compatible(table_.first(rank), indices_.first(rank))) {
      call_.requireShape("indices", joined({table_.first(rank), indices_.subspan(rank)}),
                         "to share its batch axes with " + tableText());
    }
    return rank;
  }

  /// The sizes of the first `rank` axes, from whichever tensor knows them.
  Shape batchShape(int64_t rank) const {
    Shape shape(rank);
    std::ranges::transform(table_.first(rank), indices_, shape.begin(), refined);
    return shape;
  }

  /// The indices, counted from 0. They take turns to name the `depth` axes from `firstAxis` on.
  /// Fails if one is outside an axis whose size is known.
  Shape checkedIndices(int64_t firstAxis, int64_t depth) const {
    const bool countsFromEnd = call_.def().since < Opset::ios17;
    Shape indices = call_.integers("indices");
    int64_t axis = firstAxis;
    for (int64_t& index : indices) {
      const int64_t size = table_[axis];
      if (size != unknownSize && (index >= size || index < (countsFromEnd ? -size : 0))) {
        call_.fail(
            "indices", Code::indexOutOfRange,
            "'indices' holds {}, which is outside axis {} of {}{}", index, axis, tableText(),
            index < 0 && !countsFromEnd ? ": from ios17 on, an index cannot be negative" : "");
      }
      if (index < 0) index += size;
      if (++axis == firstAxis + depth) axis = firstAxis;
    }
    return indices;
  }

  const Call& call_;
  std::string_view name_;
  Ints table_;
  Ints indices_;
};

// In the three classes below, `shape` is that of the picked elements. `picks` needs every size.

/// Each index names a whole slice across `axis`.
class BySlice : Indexing {
 public:
  explicit BySlice(const Call& call)
      : Indexing(call),
        axis_(call.axis("axis", rankOf(table_))),
        batch_(batchRank(std::min(axis_, rankOf(indices_)))) {}

  Shape shape() const {
    return joined({batchShape(batch_), table_.subspan(batch_, axis_ - batch_),
                   indices_.subspan(batch_), table_.subspan(axis_ + 1)});
  }

  Shape indices() const { return checkedIndices(axis_, 1); }

  Picks picks() const {
    const AxisSplit split(table_, axis_);
    Shape starts = indices();
    for (int64_t& start : starts) start *= split.inner;
    return {.starts = std::move(starts),
            .length = split.inner,
            .batches = elementCount(table_.first(batch_)),
            .repeats = elementCount(table_.subspan(batch_, axis_ - batch_)),
            .blockSize = split.size * split.inner};
  }

 private:
  int64_t axis_;
  int64_t batch_;
};

/// Each index names one element: the one at its own place, but moved along `axis`.
class ByElement : Indexing {
 public:
  explicit ByElement(const Call& call) : Indexing(call), axis_(call.axis("axis", rankOf(table_))) {}

  Shape shape() const {
    Shape shape(table_.begin(), table_.end());
    shape[axis_] = unknownSize;
    if (!compatible(shape, indices_)) call_.requireShape("indices", shape, "for " + tableText());
    std::ranges::transform(shape, indices_, shape.begin(), refined);
    return shape;
  }

  Shape indices() const { return checkedIndices(axis_, 1); }

  Picks picks() const {
    const AxisSplit split(table_, axis_);
    Shape starts = indices();
    int64_t block = 0;
    for (auto start = starts.begin(); start != starts.end(); block += split.size) {
      for (int64_t slice = 0; slice < indices_[axis_]; ++slice) {
        for (int64_t i = 0; i < split.inner; ++i, ++start) {
          *start = (block + *start) * split.inner + i;
        }
      }
    }
    return {std::move(starts)};
  }

 private:
  int64_t axis_;
};

/// Each row of `indices` holds coordinates on the first few axes after the batch axes.
class ByCoordinates : Indexing {
 public:
  explicit ByCoordinates(const Call& call)
      : Indexing(call),
        batch_(batchRank(std::min(rankOf(table_), rankOf(indices_) - 1))),
        depth_(indices_.back()) {
    if (depth_ == unknownSize) throw NotKnown{};  // The rank of the result depends on it.
    if (depth_ == 0 || depth_ > rankOf(table_) - batch_) {
      call.fail("indices", Code::shapeMismatch,
                "the last size of 'indices' must be from 1 to {} for {}, but is {}",
                rankOf(table_) - batch_, tableText(), depth_);
    }
  }

  Shape shape() const {
    return joined({batchShape(batch_), indices_.first(indices_.size() - 1).subspan(batch_),
                   table_.subspan(batch_ + depth_)});
  }

  Shape indices() const { return checkedIndices(batch_, depth_); }

  Picks picks() const {
    const Shape coordinates = indices();
    const Shape strides = denseStrides(table_.subspan(batch_));
    Shape starts(coordinates.size() / depth_);
    auto coordinate = coordinates.begin();
    for (int64_t& start : starts) {
      for (int64_t axis = 0; axis < depth_; ++axis) start += *coordinate++ * strides[axis];
    }
    return {.starts = std::move(starts),
            .length = elementCount(table_.subspan(batch_ + depth_)),
            .batches = elementCount(table_.first(batch_)),
            .blockSize = elementCount(table_.subspan(batch_))};
  }

 private:
  int64_t batch_;
  int64_t depth_;
};

/// Only `validate_indices` makes a bad index an error before the op runs, which it may never do.
template <class Addressing>
Shape pickedShape(const Call& call) {
  const Addressing addressing(call);
  Shape shape = addressing.shape();
  if (call.has("validate_indices") && call.flag("validate_indices") && call.isKnown("indices")) {
    addressing.indices();
  }
  return shape;
}

template <class Addressing>
Type inferGather(const Call& call) {
  return {call.dtype("x"), pickedShape<Addressing>(call)};
}

template <class Addressing>
Tensor evaluateGather(const Call& call) {
  return gathered(call.tensor("x"), Addressing(call).picks(), call.resultShape());
}

template <class Addressing>
Type inferScatter(const Call& call) {
  call.requireShape("updates", pickedShape<Addressing>(call), "to match what 'indices' picks");
  return call.type("data");
}

/// `In` is float, or int64 for int32.
template <class In>
Tensor scatterAs(const Call& call, const Picks& picks) {
  using Wrapping = std::conditional_t<std::is_integral_v<In>, std::uint64_t, float>;
  const auto with = [&](auto combine) {
    return scattered<In>(call.tensor("data"), picks, call.tensor("updates"), combine);
  };
  const std::string_view mode = call.text("mode");
  if (mode == "update") return with([](In, In update) { return update; });
  if (mode == "add") return with(std::plus<Wrapping>());
  if (mode == "sub") return with(std::minus<Wrapping>());
  if (mode == "mul") return with(std::multiplies<Wrapping>());
  if (mode == "max") return with([](In a, In b) { return a < b || std::isnan(b) ? b : a; });
  if (mode == "min") return with([](In a, In b) { return b < a || std::isnan(b) ? b : a; });
  return with([&](In old, In update) {
    if (std::is_integral_v<In> && update == 0) {
      call.fail("updates", Code::argumentValue, "an integer is divided by zero");
    }
    return old / update;
  });
}

template <class Addressing>
Tensor evaluateScatter(const Call& call) {
  const Picks picks = Addressing(call).picks();
  return isFloat(call.dtype("data")) ? scatterAs<float>(call, picks)
                                     : scatterAs<int64_t>(call, picks);
}

Param axisParam() { return scalar("axis", int32).as(Role::axisNumbers).byDefault(int64_t{0}); }
Param batchDims() { return scalar("batch_dims", int32).byDefault(int64_t{0}); }

template <class Addressing>
Declaration declareGather(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, numbers)
      .where(U, DTypeSet{int32})
      .param(input("x", T).rankAtLeast(1))
      .infer(inferGather<Addressing>)
      .evaluate(evaluateGather<Addressing>)
      .movesElements();
}

Declaration gatherInIos16(Declaration& gather) {
  return gather.revise(Opset::ios16).where(U, DTypeSet{DType::int16, DType::uint16, int32});
}

void gatherInIos17(Declaration gather) {
  gather.revise(Opset::ios17)
      .where(T, numbers | smallIntegers)
      .where(U, smallIntegers | int32)
      .param(flag("validate_indices", false));
}

template <class Addressing>
Declaration declareScatter(OpTable& ops, Op op, std::string_view doc, int leastIndexRank = 0) {
  return ops.declare(op, doc)
      .where(T, numbers)
      .param(input("data", T).rankAtLeast(1))
      .param(input("indices", int32).rankAtLeast(leastIndexRank))
      .param(input("updates", T))
      .infer(inferScatter<Addressing>)
      .evaluate(evaluateScatter<Addressing>);
}

void addModes(Declaration scatter) {
  scatter
      .param(choice("mode", {"update", "add", "sub", "mul", "div", "max", "min"})
                 .byDefault(std::string_view("add")))
      .revise(Opset::ios17)
      .param(flag("validate_indices", false));
}

}  // namespace

void declareIndexingOps(OpTable& ops) {
  gatherInIos17(
      gatherInIos16(declareGather<BySlice>(
                        ops, Op::gather,
                        "The slices of `x` at `indices` along `axis`. Any batch axes lead both "
                        "tensors. Before ios17, a negative index counts from the end.")
                        .param(input("indices", U))
                        .param(axisParam()))
          .param(batchDims()));

  gatherInIos17(gatherInIos16(
      declareGather<ByElement>(
          ops, Op::gather_along_axis,
          "For each of `indices`, the element of `x` at the same place, but at that index along "
          "`axis`. Before ios17, a negative index counts from the end.")
          .param(input("indices", U))
          .param(axisParam())
          .axes(AxisRule::aligned)));

  gatherInIos17(
      gatherInIos16(declareGather<ByCoordinates>(
                        ops, Op::gather_nd,
                        "The slices of `x` whose first coordinates, after any batch axes, are the "
                        "rows of `indices`. Before ios17, a negative index counts from the end.")
                        .param(input("indices", U).rankAtLeast(1)))
          .param(batchDims()));

  addModes(declareScatter<BySlice>(ops, Op::scatter,
                                   "`data`, with `updates` combined by `mode`, in order, into the "
                                   "places that `gather` would read.")
               .param(axisParam()));

  addModes(
      declareScatter<ByElement>(ops, Op::scatter_along_axis,
                                "`data`, with `updates` combined by `mode`, in order, into the "
                                "places that `gather_along_axis` would read.")
          .param(axisParam())
          .axes(AxisRule::aligned));

  addModes(
      declareScatter<ByCoordinates>(ops, Op::scatter_nd,
                                    "`data`, with `updates` combined by `mode`, in order, into "
                                    "the places that `gather_nd` would read.",
                                    /*leastIndexRank=*/1));
}

}  // namespace milane::ir
