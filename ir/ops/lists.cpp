// Lists of tensors of one type, which loops use to collect their results.
#include <algorithm>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Far above any real loop, and low enough that a stray index cannot exhaust memory.
constexpr int64_t longestList = 1 << 22;

const List& givenList(const Call& call) { return std::get<List>(call.datum("ls")); }

Type inferMakeList(const Call& call) {
  Type element(*parseDType(call.text("dtype")), {});
  for (int64_t i = 0; i < call.count("elem_shape"); ++i) {
    const Tensor& sizes = call.tensor("elem_shape", i);
    if (sizes.size() > limits::rank)
      call.fail("elem_shape", Code::limitExceeded, "'elem_shape' is too long");
    if (sizes.dtype() == DType::string) {  // The name of a symbol.
      element.shape.insert(element.shape.end(), sizes.size(), unknownSize);
      continue;
    }
    for (int64_t size : Elements<int64_t>(sizes)) {
      if (size < 0)
        call.fail("elem_shape", Code::argumentValue, "'elem_shape' holds the negative size {}",
                  size);
      element.shape.push_back(size);
    }
  }
  if (!call.isKnown("init_length")) return Type::list(element, unknownSize);
  call.requireAtLeast("init_length", 0);
  const int64_t length = call.integer("init_length");
  if (length > longestList) {
    call.fail("init_length", Code::limitExceeded, "length {} is above the limit of {}", length,
              longestList);
  }
  return Type::list(element, length);
}

Data evaluateMakeList(const Call& call) {
  return {List(call.integer("init_length"), call.flag("dynamic_length"))};
}

/// `value` holds elements of the list, after `leading` axes that count them.
void requireElements(const Call& call, int64_t leading) {
  const Type& value = call.type("value");
  const Type element(value.dtype, Shape(value.shape.begin() + leading, value.shape.end()));
  if (compatible(element, call.type("ls").tensor())) return;
  call.fail("value", Code::argumentType, "the list holds {}, but 'value' gives it {}",
            call.type("ls").tensor(), element);
}

void store(const Call& call, std::string_view param, List& list, int64_t index, Tensor element) {
  const int64_t room = list.canGrow() ? longestList : list.length();
  if (index < 0 || index >= room) {
    call.fail(param, Code::indexOutOfRange, "index {} is outside the list, which can hold {}",
              index, countOf(room, "element"));
  }
  list.set(index, std::move(element));
}

const Tensor& fetch(const Call& call, std::string_view param, int64_t index) {
  const List& list = givenList(call);
  if (index < 0 || index >= list.length()) {
    call.fail(param, Code::indexOutOfRange, "index {} is outside the list, which has {}", index,
              countOf(list.length(), "element"));
  }
  if (!list.at(index))
    call.fail(param, Code::indexOutOfRange, "element {} of the list was never written", index);
  return *list.at(index);
}

Type inferWrite(const Call& call) {
  requireElements(call, 0);
  return call.type("ls");
}

Data evaluateWrite(const Call& call) {
  List list = givenList(call);
  store(call, "index", list, call.integer("index"), call.tensor("value"));
  return {std::move(list)};
}

Type inferScatter(const Call& call) {
  requireElements(call, 1);
  call.requireShape("indices", Shape{call.shape("value")[0]}, "for the rows of 'value'");
  return call.type("ls");
}

Data evaluateScatter(const Call& call) {
  List list = givenList(call);
  const Tensor& value = call.tensor("value");
  const Shape element(value.shape().begin() + 1, value.shape().end());
  int64_t row = 0;
  for (int64_t index : call.integers("indices")) {
    store(call, "indices", list, index,
          extract(value, Window::whole(value.shape()).slice(0, row++, 1)).reshaped(element));
  }
  return {std::move(list)};
}

Type inferGather(const Call& call) {
  Type result = call.type("ls").tensor();
  result.shape.insert(result.shape.begin(), call.shape("indices")[0]);
  return result;
}

Tensor evaluateGather(const Call& call) {
  std::vector<Tensor> rows;
  for (int64_t index : call.integers("indices")) {
    const Tensor& element = fetch(call, "indices", index);
    Shape row = element.shape();
    row.insert(row.begin(), 1);
    if (!rows.empty() && row != rows.front().shape()) {
      call.fail("indices", Code::shapeMismatch, "cannot stack elements of shapes {} and {}",
                shapeText(Ints(rows.front().shape()).subspan(1)), shapeText(element.shape()));
    }
    rows.push_back(element.reshaped(std::move(row)));
  }
  if (!rows.empty()) return concatenated(rows, 0);
  Shape empty = call.resultShape();
  std::ranges::replace(empty, unknownSize, 0);
  return Tensor::zeros(call.dtype("ls"), empty);
}

Declaration declareListOp(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc).param(input("ls", numbersAndBool).ofKind(TypeKind::list));
}

}  // namespace

void declareLists(OpTable& ops) {
  ops.declare(Op::make_list,
              "A list of `init_length` unwritten tensors. A string in `elem_shape` stands for an "
              "unknown size.")
      .param(input("init_length", int32).rank(0, 1).byDefault(1))
      .param(flag("dynamic_length", true))
      .param(constant("elem_shape", DTypeSet{int32, DType::string}).rank(0, 1).variadic())
      .param(choice("dtype", {"fp16", "fp32", "int32", "bool"}).byDefault("fp32"))
      .infer(inferMakeList)
      .evaluate(evaluateMakeList);

  declareListOp(ops, Op::list_length, "How many elements `ls` has, written or not.")
      .infer([](const Call&) { return Type(int32, {}); })
      .evaluate([](const Call& call) { return scalarTensor(int32, givenList(call).length()); });

  declareListOp(ops, Op::list_read, "Element `index` of `ls`.")
      .param(input("index", int32).rank(0, 1))
      .infer([](const Call& call) { return call.type("ls").tensor(); })
      .evaluate([](const Call& call) { return fetch(call, "index", call.integer("index")); });

  declareListOp(ops, Op::list_write,
                "`ls` with `value` at `index`. A dynamic list grows to have room.")
      .param(input("index", int32).rank(0, 1))
      .param(input("value", numbersAndBool))
      .infer(inferWrite)
      .evaluate(evaluateWrite);

  declareListOp(ops, Op::list_gather,
                "The elements of `ls` at `indices`, stacked on a new first axis.")
      .param(input("indices", int32).rank(1))
      .infer(inferGather)
      .evaluate(evaluateGather);

  declareListOp(ops, Op::list_scatter, "`ls` with `value[i]` at `indices[i]`, for each i.")
      .param(input("indices", int32).rank(1))
      .param(input("value", numbersAndBool).rankAtLeast(1))
      .infer(inferScatter)
      .evaluate(evaluateScatter);
}

}  // namespace milane::ir
