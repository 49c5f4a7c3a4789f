// Matrix products.
#include <cctype>

#include "ir/operation.h"
#include "ir/ops/products.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/matmul.h"

namespace milane::ir {
namespace {

/// An operand of `matmul` as a stack of matrices. A vector is one row of `x` or one column of `y`,
/// and has nothing to transpose.
struct Factor {
  Factor(const Call& call, std::string_view param, std::string_view flag)
      : stored(call.shape(param)),
        isVector(stored.size() == 1),
        isTransposed(!isVector && call.flag(flag)) {
    if (isVector) stored.insert(param == "x" ? stored.begin() : stored.end(), 1);
  }

  Ints batch() const { return Ints(stored).first(stored.size() - 2); }
  int64_t rows() const { return stored[stored.size() - (isTransposed ? 1 : 2)]; }
  int64_t columns() const { return stored[stored.size() - (isTransposed ? 2 : 1)]; }
  std::string_view remark() const { return isTransposed ? ", transposed," : ""; }

  Shape stored;
  bool isVector;
  bool isTransposed;
};

/// From ios17 a constant operand may have another type; the result follows the other one.
DType productType(const Call& call) {
  if (call.dtype("x") == call.dtype("y")) return call.dtype("x");
  const bool xIsConstant = call.op().operand("x")->producer(Op::const_) != nullptr;
  const bool yIsConstant = call.op().operand("y")->producer(Op::const_) != nullptr;
  if (xIsConstant != yIsConstant) return call.dtype(xIsConstant ? "y" : "x");
  // Folding has made the other operand constant too, which must not change the result.
  if (xIsConstant && call.op().resultCount() == 1) {
    return call.dtype(call.op().result()->dtype() == call.dtype("y") ? "y" : "x");
  }
  call.fail("y", Code::argumentType,
            "'y' is {} but 'x' is {}; they may differ only if just one of them is a constant",
            call.dtype("y"), call.dtype("x"));
}

Type inferMatmul(const Call& call) {
  const Factor x(call, "x", "transpose_x");
  const Factor y(call, "y", "transpose_y");
  if (!compatible(x.columns(), y.rows())) {
    call.fail("y", Code::shapeMismatch, "'x' of shape {}{} has {}, but 'y' of shape {}{} has {}",
              shapeText(call.shape("x")), x.remark(), countOf(x.columns(), "column"),
              shapeText(call.shape("y")), y.remark(), countOf(y.rows(), "row"));
  }
  std::optional<Shape> shape = broadcastShapes(x.batch(), y.batch());
  if (!shape) {
    call.fail("y", Code::shapeMismatch,
              "cannot broadcast the leading axes of 'x' of shape {} and 'y' of shape {}",
              shapeText(call.shape("x")), shapeText(call.shape("y")));
  }
  if (!x.isVector) shape->push_back(x.rows());
  if (!y.isVector) shape->push_back(y.columns());
  return {productType(call), *shape};
}

Tensor evaluateMatmul(const Call& call) {
  const Factor x(call, "x", "transpose_x");
  const Factor y(call, "y", "transpose_y");
  return matmul(call.tensor("x").reshaped(x.stored), x.isTransposed,
                call.tensor("y").reshaped(y.stored), y.isTransposed)
      .reshaped(call.resultShape());
}

int64_t workOfMatmul(const Call& call) {
  return forEachResult(call, refined(Factor(call, "x", "transpose_x").columns(),
                                     Factor(call, "y", "transpose_y").rows()));
}

Type inferLinear(const Call& call) {
  Type result = call.type("x");
  const Shape& weight = call.shape("weight");
  if (!compatible(result.shape.back(), weight[1])) {
    call.fail("weight", Code::shapeMismatch,
              "'x' of shape {} has {}, but 'weight' of shape {} takes {}; it is [outputs, inputs]",
              shapeText(result.shape), countOf(result.shape.back(), "feature"), shapeText(weight),
              weight[1]);
  }
  if (call.count("bias") > 0) {
    call.requireShape("bias", Shape{weight[0]}, "for the outputs of 'weight'");
  }
  result.shape.back() = weight[0];
  return result;
}

Tensor evaluateLinear(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& weight = call.tensor("weight");
  const Tensor* bias = call.count("bias") > 0 ? &call.tensor("bias") : nullptr;
  if (isFloat(x.dtype()) || isFloat(weight.dtype())) return linear(x, weight, bias);
  const Shape& shape = call.resultShape();
  const Tensor rows = x.shape().size() == 1 ? x.reshaped({1, x.size()}) : x;
  const Tensor product = matmul(rows, false, weight, true).reshaped(shape);
  return bias ? zipElements<std::uint64_t>(product, *bias, shape, std::plus()) : product;
}

Tensor zeroBias(const Call& call) {
  return Tensor::zeros(call.dtype("weight"), {call.shape("weight")[0]});
}

/// The equation without spaces, and with its letters renamed a, b, ... in order of appearance.
std::string canonicalEquation(std::string_view equation) {
  std::string letters;
  std::string result;
  for (char c : equation) {
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) {
      if (letters.find(c) == std::string::npos) letters += c;
      result += static_cast<char>('a' + letters.find(c));
    } else if (c != ' ') {
      result += c;
    }
  }
  return result;
}

/// Swaps the axes -3 and -2, which turns the operands of `einsum` into those of `matmul`.
Shape matrixOrder(int64_t rank) { return rank == 3 ? Shape{1, 0, 2} : Shape{0, 2, 1, 3}; }

Type inferEinsum(const Call& call) {
  if (call.count("values") != 2) {
    call.fail("values", Code::argumentValue, "'values' must hold 2 tensors, but holds {}",
              call.count("values"));
  }
  const Shape& x = call.shape("values", 0);
  const Shape& y = call.shape("values", 1);
  const std::string_view equation = x.size() == 3 ? "chw,whu->chu" : "nchw,nwhu->nchu";
  if (canonicalEquation(call.text("equation")) != canonicalEquation(equation)) {
    call.fail("equation", Code::argumentValue,
              "for rank {}, 'equation' must be \"{}\", in any letters, but is \"{}\"", x.size(),
              equation, call.text("equation"));
  }
  const Shape order = matrixOrder(rankOf(x));
  if (x.size() == y.size() && compatible(x.back(), y[y.size() - 3])) {
    const std::size_t batchRank = x.size() - 2;
    const Ints batchAxes = Ints(order).first(batchRank);
    if (auto shape = broadcastShapes(permuted(x, batchAxes), permuted(y, batchAxes))) {
      shape->insert(shape->end(), {x[x.size() - 3], y.back()});
      return {call.dtype("values"), permuted(*shape, order)};
    }
  }
  call.fail("values", Code::shapeMismatch, "the shapes {} and {} do not fit \"{}\"", shapeText(x),
            shapeText(y), equation);
}

Tensor evaluateEinsum(const Call& call) {
  const Shape order = matrixOrder(call.rank("values"));
  return transposed(matmul(transposed(call.tensor("values", 0), order), false,
                           transposed(call.tensor("values", 1), order), false),
                    order);
}

}  // namespace

void declareMatrixProducts(OpTable& ops) {
  ops.declare(Op::matmul, "The matrix product over the last two axes, as in numpy.")
      .where(T, numbers)
      .param(input("x", T).rankAtLeast(1))
      .param(input("y", T).rankAtLeast(1))
      .param(flag("transpose_x", false))
      .param(flag("transpose_y", false))
      .infer(inferMatmul)
      .evaluate(evaluateMatmul)
      .axes(AxisRule::contracted)
      .sums(Sums::matrix)
      .work(workOfMatmul)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, numbers)
      .param(input("y", U).rankAtLeast(1));

  ops.declare(Op::linear, "`x` times the transpose of `weight`, plus `bias`.")
      .where(T, numbers)
      .param(input("x", T).rankAtLeast(1))
      .param(constant("weight", T).rank(2))
      .param(constant("bias", T).rank(1).byDefault("zeros", zeroBias))
      .infer(inferLinear)
      .evaluate(evaluateLinear)
      .sums(Sums::matrix, "weight")
      .work(workOfWeights)
      .fails(Fails::never)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, numbers)
      .param(constant("weight", U).rank(2))
      .param(constant("bias", U).rank(1).byDefault("zeros", zeroBias));

  ops.declare(Op::einsum,
              "A matrix product over the axes -3 and -1, with the others broadcast. `equation` is "
              "\"nchw,nwhu->nchu\" or \"chw,whu->chu\", in any letters.")
      .where(T, floats)
      .param(input("values", T).rank(3, 4).variadic())
      .param(scalar("equation", DType::string))
      .infer(inferEinsum)
      .evaluate(evaluateEinsum)
      .sums(Sums::matrix)
      .work([](const Call& call) { return forEachResult(call, call.shape("values").back()); })
      .trustedOnAne();
}

}  // namespace milane::ir
