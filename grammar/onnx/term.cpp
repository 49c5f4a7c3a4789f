#include "grammar/onnx/term.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "support/limits.h"

namespace milane::grammar::onnx {

int64_t Term::axis(int64_t given) const {
  if (given < -rank() || given >= rank()) {
    fail(emitter_->location, Code::badOnnx, "a tensor of shape {} has no axis {}",
         shapeText(shape()), given);
  }
  return given < 0 ? given + rank() : given;
}

int64_t Term::fixedExtent(int64_t given) const {
  if (extent(given) != unknownSize) return extent(given);
  Diagnostic error = makeError(emitter_->location, Code::unsupportedOnnx,
                               "the size of axis {} of shape {} must be known before the run",
                               given, shapeText(shape()));
  error.fix = "fix the sizes of the inputs with --shape";
  fail(std::move(error));
}

Term Term::size(int64_t given) const { return sizes(Shape{given}); }

Term Term::sizes() const {
  if (isStatic(shape())) return emitter_->integers(shape());
  return (dtype() == boolean ? *this : wide()).apply(Op::shape);
}

Term Term::sizes(Ints axes) const {
  Shape places;
  for (const int64_t each : axes) places.push_back(axis(each));
  const Shape extents = permuted(shape(), places);
  return isStatic(extents) ? emitter_->integers(extents)
                           : sizes().gather(0, emitter_->integers(places));
}

Term Term::sizes(int64_t first, int64_t end) const {
  const Shape all = iota(std::max<int64_t>(end, 0));
  return sizes(Ints(all).subspan(std::clamp<int64_t>(first, 0, rankOf(all))));
}

std::optional<Tensor> Term::known() const {
  std::optional<Datum> datum = KnownValues().datumOf(*value_);
  return datum ? std::optional(std::get<Tensor>(*std::move(datum))) : std::nullopt;
}

PartialInts Term::knownEntries() const {
  constexpr int64_t longest = 2 * limits::rank;
  if (rank() != 1 || dtype() != int32 || fixedExtent(0) > longest) {
    fail(emitter_->location, Code::badOnnx, "expected a list of up to {} integers, found {}",
         longest, value_->type);
  }
  if (const std::optional<Tensor> all = known()) {
    const Shape entries = all->values<int64_t>();
    return {entries.begin(), entries.end()};
  }
  return KnownValues().partsOf(*value_).value_or(PartialInts(extent(0)));
}

Term Term::like(double number) const { return emitter_->term(scalarTensor(dtype(), number)); }

Term Term::apply(Op op, Arguments others) const {
  others.emplace(others.begin(), "x", value_);
  return emitter_->make(op, others);
}

Term Term::cast(DType to) const {
  if (dtype() == to) return *this;
  // No op takes elements of under a byte, but a constant can hold them.
  if (value_->constant() && bitWidth(dtype()) < 8)
    return emitter_->term(value_->constant()->to(to));
  return apply(Op::cast, {{"dtype", toString(to)}});
}

Term Term::wide() const { return isFloat(dtype()) ? *this : cast(int32); }

Term Term::reshape(const Shape& to) const {
  if (shape() == to && isStatic(to)) return *this;
  if (to == Shape{-1} && rank() == 1) return *this;
  if (to.empty()) return reshape(Shape{1}).apply(Op::squeeze, {{"axes", Shape{0}}});
  // To MIL, a 0 stands for a size of `x`.
  if (llvm::is_contained(to, 0) && isStatic(to) && compatible(elementCount(shape()), 0))
    return emitter_->term(Tensor::zeros(dtype(), to));
  if (llvm::is_contained(to, 0))
    fail(emitter_->location, Code::badOnnx, "cannot reshape {} to {}", shapeText(shape()),
         intsText(to));
  return apply(Op::reshape, {{"shape", to}});
}

Term Term::reshape(const Term& to) const {
  const std::optional<Tensor> all = to.known();
  return all ? reshape(all->values<int64_t>()) : apply(Op::reshape, {{"shape", to}});
}

Term Term::transpose(const Shape& perm) const {
  return perm == iota(rank()) ? *this : apply(Op::transpose, {{"perm", perm}});
}

Term Term::moveAxis(int64_t from, int64_t to) const {
  Shape perm = iota(rank());
  perm.erase(perm.begin() + axis(from));
  perm.insert(perm.begin() + axis(to), axis(from));
  return transpose(perm);
}

Term Term::unsqueeze(const Shape& axes) const {
  return axes.empty() ? *this : apply(Op::expand_dims, {{"axes", axes}});
}

Term Term::squeeze(const Shape& axes) const {
  Shape kept = iota(rank());
  bool isSure = true;
  for (const int64_t each : axes) {
    if (!compatible(extent(each), 1)) {
      fail(emitter_->location, Code::badOnnx, "cannot squeeze axis {} of shape {}", each,
           shapeText(shape()));
    }
    isSure &= extent(each) == 1;
    std::erase(kept, axis(each));
  }
  if (axes.empty()) return *this;
  return isSure ? apply(Op::squeeze, {{"axes", axes}}) : reshape(sizes(kept));
}

Term Term::along(int64_t axis, int64_t rank) const {
  Shape others = iota(rank);
  std::erase(others, axis);
  return flat().unsqueeze(others);
}

Term Term::expand(const Term& to) const {
  const PartialInts wanted = to.knownEntries();
  const Term x = unsqueeze(iota(std::max<int64_t>(std::ssize(wanted) - rank(), 0)));
  const int64_t lead = x.rank() - std::ssize(wanted);
  Terms repeats{emitter_->integers(Shape(lead, 1))};
  bool mayBeEmpty = false;
  for (int64_t i = 0; i < std::ssize(wanted); ++i) {
    const int64_t has = x.extent(lead + i);
    if (wanted[i] && (*wanted[i] < 0 || (has > 1 && *wanted[i] != 1 && *wanted[i] != has))) {
      fail(emitter_->location, Code::badOnnx, "cannot expand axis {} of shape {} to {}", lead + i,
           shapeText(x.shape()), *wanted[i]);
    }
    const bool stays = wanted[i] == 1 || (has != 1 && has != unknownSize);
    mayBeEmpty |= !stays && wanted[i].value_or(0) == 0;
    repeats.push_back(stays      ? emitter_->integers({1})
                      : has == 1 ? to.entry(i)
                                 : select(equal(x.size(lead + i), 1), to.entry(i), 1));
  }
  const Term counts = concat(repeats);
  if (counts.knownEntries() == PartialInts(x.rank(), 1)) return x;
  const Term elements = dtype() == boolean ? x : x.wide();
  if (!mayBeEmpty) return elements.apply(Op::tile, {{"reps", counts}}).cast(dtype());
  // `tile` cannot repeat a tensor 0 times.
  const Term repeated = elements.apply(Op::tile, {{"reps", maximum(counts, 1)}});
  std::vector<Range> ranges;
  for (const auto& count : counts.knownEntries()) {
    const auto axis = std::ssize(ranges);
    ranges.push_back({axis, {}, count > 0 ? Term() : counts.entry(axis) * x.size(axis)});
  }
  return repeated.slice(ranges).cast(dtype());
}

Term Term::reduce(Op op, const Shape& axes, bool keepsAxes) const {
  return apply(op, {{"axes", axes}, {"keep_dims", keepsAxes}});
}

Term Term::gather(int64_t axis, const Term& indices) const {
  if (dtype() == boolean) return wide().gather(axis, indices).cast(boolean);
  return apply(Op::gather, {{"indices", indices}, {"axis", axis}});
}

Term Term::slice(const std::vector<Range>& ranges) const {
  const Term zero = emitter_->integers({0});
  Terms begins(rank(), zero), ends(rank(), zero);
  Shape steps(rank(), 1), lacksBegin(rank(), 1), lacksEnd(rank(), 1);
  for (const auto& [given, begin, end, step] : ranges) {
    const int64_t at = axis(given);
    const auto isAt = [](const Term& bound, int64_t value) {
      return !bound || bound.knownEntries() == PartialInts{value};
    };
    steps[at] = step;
    lacksBegin[at] = isAt(begin, step > 0 ? 0 : -1);
    lacksEnd[at] = isAt(end, step > 0 ? INT32_MAX : INT32_MIN);
    if (!lacksBegin[at]) begins[at] = begin;
    if (!lacksEnd[at]) ends[at] = end;
  }
  const Shape ones(rank(), 1);
  if (steps == ones && lacksBegin == ones && lacksEnd == ones) return *this;
  return apply(Op::slice_by_index, {{"begin", concat(begins)},
                                    {"end", concat(ends)},
                                    {"stride", steps},
                                    {"begin_mask", intsTensor(lacksBegin).to(boolean)},
                                    {"end_mask", intsTensor(lacksEnd).to(boolean)}});
}

Term Term::slice(int64_t axis, int64_t begin, int64_t end, int64_t step) const {
  return slice({{axis, emitter_->integers({begin}), emitter_->integers({end}), step}});
}

Term binary(Op op, const Side& x, const Side& y) {
  return x.beside(y).apply(op, {{"y", y.beside(x)}});
}

Term select(const Term& condition, const Side& a, const Side& b) {
  return condition.emitter().make(Op::select,
                                  {{"cond", condition}, {"a", a.beside(b)}, {"b", b.beside(a)}});
}

Term concat(const Terms& parts, int64_t axis) {
  Arguments arguments{{"axis", axis}};
  for (const Term& part : parts) {
    // Exporters join empty tensors whose other sizes, and even ranks, do not agree.
    const bool isEmpty = part.shape() == Shape{0} || part.extent(axis) == 0;
    if (!isEmpty) arguments.emplace_back("values", part);
  }
  Emitter& emitter = parts.front().emitter();
  if (arguments.size() == 1) return parts.front();
  if (arguments.size() == 2) return {emitter, std::get<Value*>(arguments.back().given)};
  return emitter.make(Op::concat, arguments);
}

Term matmul(const Term& x, const Term& y, bool transposesY) {
  return x.apply(Op::matmul, {{"y", y}, {"transpose_y", transposesY}});
}

Term countTo(const Term& count) {
  return count.emitter().make(Op::range_1d,
                              {{"end", count.reshape(Shape())}, {"start", 0}, {"step", 1}});
}

Term fromEnd(const Term& indices, const Term& size) {
  const Term whole = indices.wide();
  const std::optional<Tensor> all = whole.known();
  if (all && llvm::none_of(Elements<int32_t>(*all), [](int32_t i) { return i < 0; })) return whole;
  return select(less(whole, 0), whole + (size.extent(0) == 1 ? size.reshape(Shape()) : size),
                whole);
}

}  // namespace milane::grammar::onnx
