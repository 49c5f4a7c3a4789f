#include "ir/schema/call.h"

#include <algorithm>
#include <stdexcept>

#include "ir/operation.h"
#include "ir/tensor/kernels/convert.h"

namespace milane::ir {
namespace {

/// So many are searched one by one. A `concat` may have thousands, which are sorted.
constexpr std::size_t fewArguments = 12;

/// `Tensor::values`, without a tensor in between.
template <class T>
void readElements(const Tensor& tensor, std::span<T> values) {
  if (tensor.dtype() == DType::string) tensor.to(dtypeOf<T>);  // For its error.
  convertElements(tensor.dtype(), tensor.bytes().data(), dtypeOf<T>,
                  std::as_writable_bytes(values).data(), std::ssize(values));
}

template <class T>
T onlyElement(const Tensor& tensor) {
  T value{};
  readElements<T>(tensor, {&value, 1});
  return value;
}

/// The element type that `param` must or should have, going by the op's other operands.
std::optional<DType> dtypeFromContext(const Param& param, const Operation& op) {
  std::optional<DType> first;
  for (const Param& other : op.def()->params) {
    const Value* value = op.operand(other.name);
    if (!value) continue;
    if (param.domain.variable && other.domain.variable == param.domain.variable) {
      return value->dtype();
    }
    if (!first) first = value->dtype();
  }
  const bool suits = first && isFloat(*first) && op.def()->dtypesOf(param).contains(*first);
  return suits ? first : std::nullopt;
}

}  // namespace

Tensor typedSetting(const Setting& value, const Param& param, const Operation& op) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return stringTensor(*text);
  if (const auto* truth = std::get_if<bool>(&value)) return scalarTensor(boolean, *truth);

  const DTypeSet allowed = op.def()->dtypesOf(param);
  const bool isReal = std::holds_alternative<double>(value);
  DType dtype = isReal ? fp32 : int32;
  if (const auto inferred = dtypeFromContext(param, op)) {
    dtype = *inferred;
  } else if (!allowed.contains(dtype)) {
    dtype = allowed.contains(fp32) ? fp32 : *parseDType(allowed.names().front());
  }

  const auto* list = std::get_if<Shape>(&value);
  const auto fitsInt32 = [](int64_t n) { return std::in_range<std::int32_t>(n); };
  if (list && dtype == int32 && std::ranges::all_of(*list, fitsInt32)) return intsTensor(*list);
  const Tensor exact = isReal ? scalarTensor(DType::fp64, std::get<double>(value))
                       : list ? Tensor({rankOf(*list)}, *list)
                              : Tensor({}, Shape{std::get<int64_t>(value)});
  if (dtype == DType::string)
    return exact.to(isReal ? fp32 : int32);  // For the verifier to refuse.
  if (const auto misfit = firstMisfit(exact, dtype)) {
    fail(op.location, Code::argumentValue, "{}: '{}' is {} here, which cannot hold {}", op.name(),
         param.name, dtype, *misfit);
  }
  return exact.to(dtype);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides take the arguments over.
Data Environment::runBlock(const Block&, Data) { throw NotKnown{}; }

Call::Call(const Operation& op, Environment& environment) : op_(op), environment_(environment) {
  llvm::SmallVector<const Operand*, 8> operands(llvm::make_pointer_range(op.operands()));
  const auto isBefore = [](const Operand* a, const Operand* b) { return a->param < b->param; };
  if (operands.size() > fewArguments) std::ranges::stable_sort(operands, isBefore);
  given_.reserve(operands.size());
  for (const Operand* operand : operands) {
    given_.push_back({operand->param, operand, environment.typeOf(*operand->value())});
  }
}

std::pair<Call::Argument*, int64_t> Call::find(std::string_view param, int64_t index) const {
  if (given_.size() > fewArguments) {
    const auto given = std::ranges::equal_range(given_, param, {}, &Argument::param);
    return {index < std::ssize(given) ? &given[index] : nullptr, std::ssize(given)};
  }
  std::pair<Argument*, int64_t> found{};
  for (Argument& given : given_) {
    if (isSameName(given.param, param) && found.second++ == index) found.first = &given;
  }
  return found;
}

const OpDef& Call::def() const { return *op_.def(); }

bool Call::has(std::string_view param) const {
  const Param* declared = def().param(param);
  return declared && (declared->hasDefault() || count(param) > 0);
}

int64_t Call::count(std::string_view param) const { return find(param, 0).second; }

Call::Argument& Call::argument(std::string_view param, int64_t index) const {
  if (Argument* given = find(param, index).first) return *given;
  const auto made = std::ranges::find(defaults_, param, &Argument::param);
  if (made != defaults_.end()) return *made;

  const Param* declared = def().param(param);
  if (!declared || !declared->hasDefault()) {
    throw std::logic_error(fmt::format("{} read its absent argument '{}'", op_.name(), param));
  }
  defaults_.reserve(def().params.size());
  const Tensor value = defaultOf(*declared);
  return defaults_.emplace_back(Argument{declared->name, nullptr, Type::of(value), value, true});
}

Tensor Call::defaultOf(const Param& param) const {
  if (const auto* computed = std::get_if<Param::Computed>(&param.fallback)) {
    return computed->make(*this);
  }
  return typedSetting(std::get<Setting>(param.fallback), param, op_);
}

const Type& Call::type(std::string_view param, int64_t index) const {
  return argument(param, index).type;
}

const Shape& Call::shape(std::string_view param, int64_t index) const {
  return type(param, index).shape;
}

bool Call::isKnown(std::string_view param, int64_t index) const {
  Argument& found = argument(param, index);
  if (!std::exchange(found.wasAsked, true)) {
    found.datum = environment_.datumOf(*found.operand->value());
  }
  return found.datum.has_value();
}

const Datum& Call::datum(std::string_view param, int64_t index) const {
  if (!isKnown(param, index)) throw NotKnown{};
  return *argument(param, index).datum;
}

const Tensor& Call::tensor(std::string_view param, int64_t index) const {
  return std::get<Tensor>(datum(param, index));
}

Shape Call::integers(std::string_view param) const {
  const Tensor& given = tensor(param);
  Shape values(given.size());
  readElements<int64_t>(given, values);
  return values;
}

PartialInts Call::partialIntegers(std::string_view param) const {
  if (isKnown(param)) {
    const Shape values = integers(param);
    return {values.begin(), values.end()};
  }
  if (auto parts = environment_.partsOf(*argument(param, 0).operand->value())) return *parts;
  constexpr int64_t longest = 1 << 16;
  const int64_t size = elementCount(shape(param));
  if (size == unknownSize || size > longest) throw NotKnown{};
  return PartialInts(size);
}

const Tensor& Call::single(std::string_view param) const {
  if (tensor(param).size() != 1) {
    fail(param, Code::shapeMismatch, "'{}' must be a single value, but has shape {}", param,
         shapeText(shape(param)));
  }
  return tensor(param);
}

int64_t Call::integer(std::string_view param) const { return onlyElement<int64_t>(single(param)); }
double Call::real(std::string_view param) const { return onlyElement<double>(single(param)); }
std::string_view Call::text(std::string_view param) const { return stringsOf(single(param))[0]; }

int64_t Call::normalisedAxis(std::string_view param, int64_t axis, int64_t rank) const {
  if (rank == 0)
    fail(param, Code::argumentValue, "'{}' is {}, but a scalar has no axes", param, axis);
  if (axis < -rank || axis >= rank) {
    fail(param, Code::argumentValue, "'{}' names axis {}, but rank {} has axes {} to {}", param,
         axis, rank, -rank, rank - 1);
  }
  return axis < 0 ? axis + rank : axis;
}

int64_t Call::axis(std::string_view param, int64_t rank) const {
  return normalisedAxis(param, integer(param), rank);
}

Shape Call::axes(std::string_view param, int64_t rank) const {
  Shape result;
  for (int64_t given : integers(param)) {
    const int64_t axis = normalisedAxis(param, given, rank);
    if (std::ranges::count(result, axis) > 0) {
      fail(param, Code::argumentValue, "'{}' is {}, which names axis {} twice", param,
           intsText(integers(param)), axis);
    }
    result.push_back(axis);
  }
  return result;
}

Data Call::runBlock(std::size_t index, Data arguments) const {
  return environment_.runBlock(op_.block(index), std::move(arguments));
}

Diagnostic Call::error(std::string_view param, Code code, const std::string& message) const {
  const Operand* operand = count(param) > 0 ? argument(param, 0).operand : nullptr;
  const Location& location = operand ? operand->location.orElse(op_.location) : op_.location;
  return makeError(location, code, "{}: {}", op_.name(), message);
}

void Call::requireShape(std::string_view param, Ints expected, std::string_view because) const {
  if (compatible(shape(param), expected)) return;
  fail(param, Code::shapeMismatch, "'{}' has shape {}, but must have shape {}{}{}", param,
       shapeText(shape(param)), shapeText(expected), because.empty() ? "" : " ", because);
}

void Call::requireAtLeast(std::string_view param, int64_t least) const {
  for (int64_t value : integers(param)) {
    if (value >= least) continue;
    fail(param, Code::argumentValue, "'{}' must be at least {}, but {} {}", param, least,
         rank(param) == 0 ? "is" : "holds", value);
  }
}

const Types& Call::infer() {
  if (const auto* one = std::get_if<InferOne>(&def().infer)) {
    resultTypes_.clear();
    resultTypes_.push_back((*one)(*this));
  } else {
    resultTypes_ = std::get<InferMany>(def().infer)(*this);
  }
  for (Type& type : resultTypes_) {
    type.dtype = environment_.heldAs(type.dtype);
    if (const auto reason = exceededLimit(type.shape)) {
      fail({}, Code::limitExceeded, "the result's {}", *reason);
    }
  }
  return resultTypes_;
}

Data Call::evaluate() {
  infer();
  Data results;
  if (const auto* one = std::get_if<EvaluateOne>(&def().evaluate)) {
    results.emplace_back((*one)(*this));
  } else {
    results = std::get<EvaluateMany>(def().evaluate)(*this);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&results[i]);
    if (!tensor) continue;
    if (!compatible(tensor->shape(), resultTypes_.at(i).shape)) {
      throw std::logic_error(fmt::format("{} inferred {} but computed shape {}", op_.name(),
                                         resultTypes_[i], shapeText(tensor->shape())));
    }
    if (tensor->dtype() != resultTypes_[i].dtype) *tensor = tensor->to(resultTypes_[i].dtype);
  }
  return results;
}

}  // namespace milane::ir
