#include "ir/tensor/deferred.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

#include "ir/tensor/dtype.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convert.h"
#include "ir/tensor/kernels/map.h"
#include "support/parallel.h"

namespace milane::ir {
namespace {

using Recipe = Deferred::Recipe;

/// Below this, the elements cost about as much as the statement that holds them.
constexpr int64_t fewestDeferred = 4097;
/// A piece and its source fit the second-level cache together.
constexpr int64_t pieceElements = 1 << 16;

bool canDefer(DType dtype) { return dtype != DType::string && bitWidth(dtype) % 8 == 0; }

bool losesNothing(DType from, DType to) {
  return to == from || ((from == fp16 || from == DType::bf16) && to == fp32);
}

int64_t widthOf(DType dtype) { return bitWidth(dtype) / 8; }

/// An axis of a window, joined with the neighbours that continue it.
struct Run {
  int64_t size;
  int64_t stride;
  int64_t denseStride;
};

/// Innermost first.
llvm::SmallVector<Run> runsOf(const Window& window) {
  llvm::SmallVector<Run> runs;
  int64_t denseStride = 1;
  for (int64_t axis = rankOf(window.shape) - 1; axis >= 0; --axis) {
    const int64_t size = window.shape[axis];
    if (size == 1) continue;
    if (!runs.empty() && window.strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size *= size;
    } else {
      runs.push_back({size, window.strides[axis], denseStride});
    }
    denseStride *= size;
  }
  return runs;
}

bool isDense(const Window& window) {
  const auto runs = runsOf(window);
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1);
}

/// The places that `outer` names among those of `inner`. Nothing unless each axis of `outer` stays
/// within one run of `inner`, and never carries over into the next.
std::optional<Window> composed(const Window& inner, const Window& outer) {
  Window result{outer.shape, Shape(outer.shape.size()), inner.offset};
  for (const Run& run : runsOf(inner)) {
    int64_t lowest = outer.offset / run.denseStride % run.size;
    int64_t highest = lowest;
    result.offset += lowest * run.stride;
    for (int64_t axis = 0; axis < rankOf(outer.shape); ++axis) {
      const int64_t step = outer.strides[axis] / run.denseStride;
      if (outer.shape[axis] == 1 || step == 0 || std::abs(step) >= run.size) continue;
      if (outer.strides[axis] % run.denseStride != 0) return std::nullopt;
      (step > 0 ? highest : lowest) += step * (outer.shape[axis] - 1);
      result.strides[axis] = step * run.stride;
    }
    if (lowest < 0 || highest >= run.size) return std::nullopt;
  }
  return result;
}

Tensor product(const Tensor& x, const Tensor& factors, const Window& window) {
  const Elements<float> elements(x);
  const Elements<double> all(factors);
  Buffer<float> result(x.shape(), Unfilled{});
  forEachRow(window.shape, denseStrides(window.shape), window.strides,
             [&](int64_t at, int64_t factorAt, int64_t length, int64_t, int64_t step) {
               const float* in = elements.data() + at;
               const double* factor = all.data() + window.offset + factorAt;
               float* out = result.data() + at;
               for (int64_t i = 0; i < length; ++i)
                 out[i] = static_cast<float>(in[i] * factor[i * step]);
             });
  return result.finish().to(x.dtype());
}

/// Writes the whole result of `box`.
void computeBox(const Recipe& box, std::byte* target) {
  DType stored = box.source.dtype();
  const std::byte* elements = box.source.bytes().data() + box.window.offset * widthOf(stored);
  Tensor gathered;
  if (box.factors || !isDense(box.window)) {
    gathered = extract(box.source, box.window);
    if (box.factors) gathered = product(gathered.to(box.heldAs), *box.factors, box.factorWindow);
    stored = gathered.dtype();
    elements = gathered.bytes().data();
  }
  convertElements(stored, elements, box.dtype, target, elementCount(box.window.shape));
}

/// Cuts a run of elements into boxes. The axes of `recipe` before `axis` have size 1.
void computeRun(const Recipe& recipe, int64_t axis, int64_t first, int64_t count,
                std::byte* target) {
  const int64_t row = elementCount(Ints(recipe.window.shape).subspan(axis + 1));
  while (count > 0) {
    const int64_t rows = first % row == 0 ? count / row : 0;
    const int64_t done = rows > 0 ? rows * row : std::min(count, row - first % row);
    Recipe part = recipe;
    part.window.slice(axis, first / row, std::max<int64_t>(rows, 1));
    if (part.factors) part.factorWindow.slice(axis, first / row, std::max<int64_t>(rows, 1));
    if (rows > 0) {
      computeBox(part, target);
    } else {
      computeRun(part, axis + 1, first % row, done, target);
    }
    first += done;
    count -= done;
    target += done * widthOf(recipe.dtype);
  }
}

/// A piece of a transposition has enough rows to use whole cache lines of the source.
int64_t elementsInPiece(const Window& window) {
  constexpr int64_t rowsTogether = 32;
  for (const Run& run : runsOf(window)) {
    if (run.stride != 1) continue;
    const int64_t band = run.denseStride * std::min(run.size, rowsTogether);
    return band * std::max<int64_t>(pieceElements / band, 1);
  }
  return pieceElements;
}

Tensor resultOf(const Recipe& recipe, Shape shape) {
  const int64_t width = widthOf(recipe.dtype);
  const int64_t count = elementCount(shape);
  if (recipe.isView()) {
    return Tensor::view(recipe.dtype, std::move(shape),
                        recipe.source.bytes().subspan(recipe.window.offset * width, count * width),
                        std::make_shared<Tensor>(recipe.source));
  }
  RawBuffer result(recipe.dtype, std::move(shape), Unfilled{});
  parallelRanges(count, elementsInPiece(recipe.window), [&](int64_t first, int64_t last) {
    recipe.compute(first, last - first, result.bytes() + first * width);
  });
  return result.finish();
}

/// The elements of `x` in the order in which its source has them.
Tensor inSourceOrder(const Tensor& x) {
  if (!Deferred::of(x)) return x;
  Recipe recipe = Deferred::of(x)->recipe;
  Shape order = iota(rankOf(recipe.window.shape));
  llvm::stable_sort(order, [&](int64_t a, int64_t b) {
    return recipe.window.strides[a] > recipe.window.strides[b];
  });
  const auto reorder = [&](Window& window) {
    window = {permuted(window.shape, order), permuted(window.strides, order), window.offset};
  };
  reorder(recipe.window);
  if (recipe.factors) reorder(recipe.factorWindow);
  return Deferred::make(std::move(recipe), {x.size()});
}

}  // namespace

bool Recipe::isView() const { return !factors && dtype == source.dtype() && isDense(window); }

bool Recipe::operator==(const Recipe& other) const {
  const auto parts = [](const Recipe& r) {
    return std::tie(r.window.shape, r.window.strides, r.window.offset, r.factorWindow.strides,
                    r.factorWindow.offset, r.dtype, r.heldAs, r.factors);
  };
  return identityOf(source) == identityOf(other.source) && source.dtype() == other.source.dtype() &&
         parts(*this) == parts(other);
}

std::optional<Recipe> Recipe::within(const Window& outer) const {
  const std::optional<Window> places = composed(window, outer);
  const std::optional<Window> factorPlaces = factors ? composed(factorWindow, outer) : Window{};
  if (!places || !factorPlaces) return std::nullopt;
  return Recipe{source, *places, factors, *factorPlaces, dtype, heldAs};
}

void Recipe::compute(int64_t first, int64_t count, std::byte* target) const {
  if (count == elementCount(window.shape)) return computeBox(*this, target);
  computeRun(*this, 0, first, count, target);
}

Tensor Deferred::make(Recipe recipe, Shape shape) {
  if (checkedElementCount(shape) < fewestDeferred) return resultOf(recipe, std::move(shape));
  Tensor tensor;
  tensor.dtype_ = recipe.dtype;
  tensor.shape_ = std::move(shape);
  auto deferred = std::make_shared<const Deferred>(std::move(recipe));
  tensor.deferred_ = deferred.get();
  tensor.owner_ = std::move(deferred);
  return tensor;
}

Tensor Deferred::converted(const Tensor& x, DType dtype) {
  Recipe recipe = of(x)->recipe;
  // Two conversions are one only if the first loses nothing.
  if (!losesNothing(recipe.heldAs, recipe.dtype) || !canDefer(dtype)) return evaluated(x).to(dtype);
  recipe.dtype = dtype;
  return make(std::move(recipe), x.shape());
}

Tensor Deferred::extracted(const Tensor& x, const Window& window) {
  if (elementCount(window.shape) == 0) return Tensor::zeros(x.dtype(), window.shape);
  std::optional<Recipe> recipe = of(x)->recipe.within(window);
  return recipe ? make(*std::move(recipe), window.shape) : extract(evaluated(x), window);
}

Tensor Deferred::kept(const Tensor& x) {
  const Deferred& deferred = *of(x);
  std::call_once(deferred.isKept_, [&] { deferred.kept_ = evaluated(x); });
  return deferred.kept_.reshaped(x.shape());
}

Tensor defer(const Tensor& x) {
  if (Deferred::of(x) || !canDefer(x.dtype()) || x.size() < fewestDeferred) return x;
  return Deferred::make({x, Window::whole(x.shape())}, x.shape());
}

Tensor scaled(const Tensor& x, const Tensor& factors) {
  const Window spread{x.shape(), broadcastStrides(factors.shape(), x.shape())};
  const Deferred* deferred = Deferred::of(x);
  auto recipe = deferred ? deferred->recipe.within(Window::whole(x.shape())) : std::nullopt;
  const bool joins = recipe && recipe->factors && factors.size() == 1;
  if (!recipe || (recipe->factors && (!joins || recipe->dtype != recipe->heldAs)) ||
      !losesNothing(recipe->heldAs, recipe->dtype)) {
    return product(evaluated(x), factors, spread);
  }
  if (joins) {
    const double factor = Elements<double>(factors)[0];
    recipe->factors = mapElements<double>(*recipe->factors, [=](double f) { return f * factor; });
  } else {
    recipe->heldAs = recipe->dtype;
    recipe->factors = factors;
    recipe->factorWindow = spread;
  }
  return Deferred::make(*std::move(recipe), x.shape());
}

int64_t byteCount(const Tensor& x) {
  return Deferred::of(x) ? byteSize(x.dtype(), x.size()) : std::ssize(x.bytes());
}

std::span<const std::byte> readBytes(const Tensor& x, int64_t first, std::span<std::byte> scratch) {
  if (!Deferred::of(x)) return x.bytes().subspan(first, scratch.size());
  const Recipe& recipe = Deferred::of(x)->recipe;
  const int64_t width = widthOf(x.dtype());
  if (recipe.isView())
    return readBytes(recipe.source, first + recipe.window.offset * width, scratch);
  recipe.compute(first / width, std::ssize(scratch) / width, scratch.data());
  return scratch;
}

int64_t pieceBytes(const Tensor& x) {
  if (!Deferred::of(x)) return pieceElements * sizeof(float);
  return elementsInPiece(Deferred::of(x)->recipe.window) * widthOf(x.dtype());
}

bool anyRun(const Tensor& x, llvm::function_ref<bool(std::span<const std::byte>)> test) {
  const Tensor ordered = inSourceOrder(x);
  std::atomic<bool> isFound = false;
  parallelRanges(byteCount(ordered), pieceBytes(ordered), [&](int64_t first, int64_t last) {
    if (isFound) return;
    RawBuffer scratch(DType::uint8, {last - first}, Unfilled{});
    if (test(readBytes(ordered, first, {scratch.bytes(), std::size_t(last - first)})))
      isFound = true;
  });
  return isFound;
}

Tensor evaluated(const Tensor& x) {
  return Deferred::of(x) ? resultOf(Deferred::of(x)->recipe, x.shape()) : x;
}

std::optional<Tensor> untransposed(const Tensor& x) {
  if (!Deferred::of(x) || rankOf(x.shape()) != 2) return std::nullopt;
  const Recipe& recipe = Deferred::of(x)->recipe;
  const Window& window = recipe.window;
  if (recipe.factors || recipe.dtype != recipe.source.dtype() || recipe.source.size() != x.size() ||
      window.shape != x.shape() || window.strides != Shape{1, x.shape()[0]}) {
    return std::nullopt;
  }
  return recipe.source.reshaped({x.shape()[1], x.shape()[0]});
}

const void* sourceOf(const Tensor& x) {
  return identityOf(Deferred::of(x) ? Deferred::of(x)->recipe.source : x);
}

const void* identityOf(const Tensor& x) {
  const Deferred* deferred = Deferred::of(x);
  if (deferred && !deferred->recipe.isView()) return deferred;
  return readBytes(x, 0, {}).data();
}

}  // namespace milane::ir
