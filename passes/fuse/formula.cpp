#include "passes/fuse/formula.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

// Enough for every formula that a pattern knows. They keep the cost of trying an op constant.
constexpr std::size_t mostIngredients = 20;
constexpr std::size_t mostTerms = 4;
constexpr std::size_t mostFactors = 4;
constexpr int deepestOp = 7;

Sum operator+(Sum a, const Sum& b) {
  if (a.terms.empty() || b.terms.empty() || a.terms.size() + b.terms.size() > mostTerms) return {};
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  return a;
}

Sum operator*(const Sum& a, const Sum& b) {
  if (a.terms.size() * b.terms.size() > mostTerms) return {};
  Sum product;
  for (const Term& left : a.terms) {
    for (const Term& right : b.terms) {
      const auto shape = broadcastShapes(left.coefficients.shape(), right.coefficients.shape());
      std::vector<Factor> factors = left.factors;
      llvm::append_range(factors, right.factors);
      if (elementCount(*shape) > Coefficients::mostElements || factors.size() > mostFactors) {
        return {};
      }
      product.terms.push_back({left.coefficients * right.coefficients, std::move(factors)});
    }
  }
  return product;
}

Sum single(Coefficients coefficients, std::vector<Factor> factors = {}) {
  return {{Term{std::move(coefficients), std::move(factors)}}};
}

}  // namespace

bool isArithmetic(const Operation& op) {
  if (op.is(Op::pow)) {
    const std::optional<double> exponent = uniformValue(*op.operand("y"));
    if (exponent != 2.0 && exponent != 3.0) return false;
  } else if (!op.is(Op::add) && !op.is(Op::sub) && !op.is(Op::mul) && !op.is(Op::real_div) &&
             !op.is(Op::square)) {
    return false;
  }
  return op.def() && isFloat(op.result()->dtype());
}

Values ingredientsOf(Value* value) {
  Values found{value};
  for (std::size_t i = 0; i < found.size() && found.size() < mostIngredients; ++i) {
    const Operation* op = found[i]->producer();
    if (!op || !isArithmetic(*op)) continue;
    for (const Operand& operand : op->operands()) {
      Value* next = operand.value();
      if (!next->constant() && !llvm::is_contained(found, next)) found.push_back(next);
    }
  }
  return found;
}

std::optional<Coefficients> Sum::take(llvm::ArrayRef<Factor> factors) {
  const auto term = std::ranges::find_if(terms, [&](const Term& candidate) {
    return std::ranges::is_permutation(candidate.factors, factors);
  });
  if (term == terms.end()) return std::nullopt;
  Coefficients coefficients = term->coefficients;
  terms.erase(term);
  return coefficients;
}

bool Sum::is(std::initializer_list<Term> wanted, double tolerance) const {
  Sum rest = *this;
  return terms.size() == wanted.size() && std::ranges::all_of(wanted, [&](const Term& term) {
           const std::optional<Coefficients> found = rest.take(term.factors);
           return found && found->number() &&
                  std::abs(*found->number() / *term.coefficients.number() - 1) <= tolerance;
         });
}

Sum Formula::readInside(const Operation& op) {
  include(op);
  return read(op.operand("x"));
}

Sum Formula::read(const Value& value, int depth) {
  if (auto constant = Coefficients::of(value, x_.shape())) return single(std::move(*constant));
  const Operation* op = value.producer();
  if (&value == &x_ || !op || !isArithmetic(*op)) return single(1, {&value});
  if (depth > deepestOp) return {};
  include(*op);
  const Sum a = read(*op->operand("x"), depth + 1);
  if (a.terms.empty() || op->is(Op::square)) return a * a;

  const Value& y = *op->operand("y");
  if (op->is(Op::add)) return a + read(y, depth + 1);
  if (op->is(Op::sub)) return a + single(-1) * read(y, depth + 1);
  if (op->is(Op::mul)) return a * read(y, depth + 1);
  const std::optional<Coefficients> constant = Coefficients::of(y, x_.shape());
  if (op->is(Op::real_div)) {
    return a * (constant ? single(constant->reciprocal()) : single(1, {Factor(&y, true)}));
  }
  if (!constant) return {};
  return constant->is(2) ? a * a : a * a * a;
}

bool Formula::isPrivate() const {
  const auto isInside = [&](const Operand& use) {
    return &use.user() == &root_ || ops_.contains(&use.user());
  };
  return llvm::all_of(ops_, [&](const Operation* op) {
    return op == &root_ || (!op->pin && op->parent() == root_.parent() &&
                            llvm::all_of(op->result()->uses(), isInside));
  });
}

}  // namespace milane::passes
