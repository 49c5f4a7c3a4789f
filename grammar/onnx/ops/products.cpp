// Matrix products.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

Term timesFactor(const Term& x, double factor) {
  if (factor == 1) return x;
  return isFloat(x.dtype()) ? x * factor : (x.cast(fp32) * factor).cast(x.dtype());
}

Term generalProduct(const Node& node) {
  const Arguments arguments{{"y", node[1].wide()},
                            {"transpose_x", node.flag("transA") && node[0].rank() > 1},
                            {"transpose_y", node.flag("transB")}};
  return timesFactor(node[0].wide().apply(Op::matmul, arguments), node.real("alpha", 1));
}

Results gemm(const Node& node) {
  node.requireRank(1, 2, 2);
  const double beta = node.real("beta", 1);
  const Term product = generalProduct(node);
  return node.has(2) && beta != 0 ? product + timesFactor(node[2], beta) : product;
}

Results fusedProduct(const Node& node) {
  if (node.flag("transBatchA") || node.flag("transBatchB")) node.refuse("transposed batch axes");
  return generalProduct(node);
}

/// A tensor of an Einsum, with a letter for each axis. Those of an ellipsis are below any letter.
struct Labelled {
  Term x;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  Shape axesOf(std::string_view some) const {
    Shape axes;
    for (const char letter : some) axes.push_back(static_cast<int64_t>(letters.find(letter)));
    return axes;
  }
  /// Its own letters that pass `test`.
  std::string those(llvm::function_ref<bool(char)> test) const {
    std::string found;
    std::ranges::copy_if(letters, std::back_inserter(found), test);
    return found;
  }

  void sumOver(int64_t axis) {
    x = x.reduce(Op::reduce_sum, {axis}, false);
    letters.erase(axis, 1);
  }

  /// Takes the diagonal of axes with one letter, and sums over those that `needed` lacks.
  void keepOnly(std::string_view needed) {
    for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
      const auto first = static_cast<int64_t>(letters.find(letters[axis]));
      if (first < axis) {
        const Term places = countTo(x.size(axis));
        x = select(equal(places.along(first, x.rank()), places.along(axis, x.rank())), x, 0);
      }
      if (first < axis || needed.find(letters[axis]) == std::string::npos) sumOver(axis);
    }
  }

  /// With the axes of `batch`, then those of `rows` as one, then those of `columns` as one.
  Term asMatrices(const std::string& batch, const std::string& rows,
                  const std::string& columns) const {
    const Term one = x.emitter().integers({1});
    const auto count = [&](const std::string& some) {
      return concat({one, x.sizes(axesOf(some))}).reduce(Op::reduce_prod, {0});
    };
    const Term ordered = x.transpose(axesOf(batch + rows + columns));
    if (rows.size() == 1 && columns.size() == 1) return ordered;
    return ordered.reshape(concat({x.sizes(axesOf(batch)), count(rows), count(columns)}));
  }
};

Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  const auto isNeeded = [&](char letter) { return needed.find(letter) != std::string::npos; };
  const std::string batch = a.those([&](char c) { return b.has(c) && isNeeded(c); });
  const std::string inner = a.those([&](char c) { return b.has(c) && !isNeeded(c); });
  const std::string rows = a.those([&](char c) { return !b.has(c); });
  const std::string columns = b.those([&](char c) { return !a.has(c); });
  const Term product =
      matmul(a.asMatrices(batch, rows, inner), b.asMatrices(batch, inner, columns));
  if (rows.size() == 1 && columns.size() == 1) return {product, batch + rows + columns};
  const Term sizes = concat({product.sizes(0, std::ssize(batch)), a.x.sizes(a.axesOf(rows)),
                             b.x.sizes(b.axesOf(columns))});
  return {product.reshape(sizes), batch + rows + columns};
}

/// `matmul` does not stretch the axis that it sums over. Such a factor can leave the sum instead.
void dropStretchedAxes(std::vector<Labelled>& operands, std::string_view wanted) {
  std::string longer;
  for (const Labelled& operand : operands) {
    for (int64_t axis = 0; axis < operand.x.rank(); ++axis) {
      if (operand.x.extent(axis) != 1) longer += operand.letters[axis];
    }
  }
  for (Labelled& operand : operands) {
    for (int64_t axis = operand.x.rank() - 1; axis >= 0; --axis) {
      const char letter = operand.letters[axis];
      if (operand.x.extent(axis) == 1 && llvm::is_contained(longer, letter) &&
          !llvm::is_contained(wanted, letter)) {
        operand.sumOver(axis);
      }
    }
  }
}

/// With an ellipsis written as `count` characters that end in 1, so that broadcast axes agree.
std::string spelledOut(llvm::StringRef term, int64_t count) {
  const auto [before, after] = term.split("...");
  std::string letters = before.str();
  for (int64_t i = term.contains("...") ? count : 0; i > 0; --i) letters += static_cast<char>(i);
  return letters + after.str();
}

Results einsum(const Node& node) {
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  const auto [left, right] = llvm::StringRef(equation).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  left.split(terms, ',');
  constexpr int64_t mostOperands = 64;
  if (node.inputCount() > mostOperands) node.refuse("over 64 operands");
  const auto requireValid = [&](bool holds) {
    node.require(holds, "the equation '{}' does not suit its inputs", equation);
  };
  const auto isTerm = [](llvm::StringRef term) {
    return llvm::all_of(spelledOut(term, 0), llvm::isAlpha);
  };
  requireValid(std::ssize(terms) == node.inputCount() && llvm::all_of(terms, isTerm) &&
               isTerm(right));

  std::vector<Labelled> operands;
  std::string all;
  int64_t broadcast = 0;
  for (auto&& [term, x] : llvm::zip(terms, node.inputs())) {
    const int64_t unnamed = x.rank() - std::ssize(spelledOut(term, 0));
    operands.push_back({x.wide(), spelledOut(term, unnamed)});
    requireValid(std::ssize(operands.back().letters) == x.rank());
    broadcast = std::max(broadcast, unnamed);
    all += operands.back().letters;
  }
  std::string wanted = spelledOut(right, broadcast);
  if (equation.find("->") == std::string::npos) {
    wanted = spelledOut("...", broadcast);
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) wanted += letter;
    }
  }
  requireValid(llvm::all_of(wanted, [&](char letter) {
    return std::ranges::count(all, letter) > 0 && std::ranges::count(wanted, letter) == 1;
  }));

  dropStretchedAxes(operands, wanted);
  Labelled result = operands.front();
  const auto neededFrom = [&](std::size_t first) {
    std::string letters = wanted;
    for (const Labelled& later : llvm::drop_begin(operands, first)) letters += later.letters;
    return letters;
  };
  result.keepOnly(neededFrom(1));
  for (std::size_t i = 1; i < operands.size(); ++i) {
    operands[i].keepOnly(neededFrom(i + 1) + result.letters);
    result = contract(result, operands[i], neededFrom(i + 1));
  }
  return result.x.transpose(result.axesOf(wanted)).cast(node[0].dtype());
}

}  // namespace

Operators productOperators() {
  static constexpr Operator all[] = {
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", [](const Node& n) -> Results { return matmul(n[0], n[1]); }},
      {"FusedMatMul", fusedProduct, "No transposed batch axes", microsoft},
  };
  return all;
}

}  // namespace milane::grammar::onnx
