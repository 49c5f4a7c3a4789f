#include "passes/flexible/stand_ins.h"

#include <map>
#include <set>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/op_builder.h"

namespace milane::passes {
namespace {

using namespace ir;

/// For each unknown axis, what the function says of it: its range, its default and its listed
/// sizes.
std::vector<std::pair<Symbol, Shape>> unknownAxesOf(const Function& function) {
  const Flexibility flexibility = Flexibility::of(function);
  std::vector<std::pair<Symbol, Shape>> axes;
  for (const Value& input : function.body.params()) {
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (input.shape()[axis] != unknownSize) continue;
      Shape said;
      const auto note = [&](const Shapes& shapes) {
        const auto shape = shapes.find(input.name);
        if (shape != shapes.end() && axis < rankOf(shape->second))
          said.push_back(shape->second[axis]);
      };
      llvm::for_each(flexibility.listed, note);
      SizeRange range;
      const auto ranges = flexibility.ranges.find(input.name);
      if (!said.empty()) range = {std::ranges::min(said), std::ranges::max(said)};
      if (ranges != flexibility.ranges.end() && axis < std::ssize(ranges->second))
        range = ranges->second[axis];
      note(flexibility.defaults);
      said.insert(said.end(), {range.least, range.most});
      axes.emplace_back(Symbol{{{input.name, axis}}, range}, std::move(said));
    }
  }
  return axes;
}

bool isPrime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

void inferSizes(Operation& op) {
  if (!op.def() || op.blockCount() > 0)
    fail(op.location, Code::cannotRun, "sizes do not pass through it");
  if (op.is(Op::const_)) return;
  try {
    StaticCall call(op);
    for (auto&& [result, type] : llvm::zip(op.results(), call.infer())) {
      if (!isStatic(type.shape) || !compatible(type, result.type)) throw NotKnown();
      result.type.shape = type.shape;
    }
  } catch (const NotKnown&) {
    fail(op.location, Code::cannotRun, "its sizes depend on the data");
  }
}

}  // namespace

Monomial Monomial::of(int64_t size, const Symbols& all) {
  Monomial result{size};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (; result.factor != 0 && result.factor % all[i].standIns[0] == 0;
         result.factor /= all[i].standIns[0]) {
      result.symbols.push_back(i);
    }
  }
  return result;
}

int64_t Monomial::at(Ints sizes) const {
  int64_t product = factor;
  for (const std::size_t symbol : symbols) product *= sizes[symbol];
  return product;
}

std::optional<StandIns> StandIns::of(const Module& source) {
  // Axes of which the function says the same are one symbol only if it cannot run otherwise.
  Symbols apart, together;
  std::map<Shape, std::size_t> indices;
  for (auto& [symbol, said] : unknownAxesOf(source.function())) {
    const auto [index, isNew] = indices.try_emplace(said, together.size());
    if (isNew) together.push_back({{}, symbol.range});
    together[index->second].places.push_back(symbol.places.front());
    apart.push_back(std::move(symbol));
  }
  if (apart.empty()) return std::nullopt;
  for (const Symbols& symbols : {apart, together}) {
    StandIns standIns(source, symbols);
    if (standIns.chooseStandIns() && standIns.hasOnlyMonomials()) return standIns;
  }
  return std::nullopt;
}

bool StandIns::chooseStandIns() {
  constexpr int64_t smallest = 5, usual = 127;
  std::set<int64_t> taken;
  source_->function().body.walk([&](const Operation& op) {
    for (const Value& result : op.results())
      taken.insert(result.shape().begin(), result.shape().end());
  });
  for (const Value& input : source_->function().body.params())
    taken.insert(input.shape().begin(), input.shape().end());
  const auto isFree = [&](int64_t number) {
    return isPrime(number) &&
           llvm::none_of(taken, [&](int64_t size) { return size > 0 && size % number == 0; });
  };
  for (Symbol& symbol : symbols_) {
    int64_t prime = symbol.range.most < 0 ? usual : std::min(symbol.range.most, usual);
    while (prime >= smallest && !isFree(prime)) --prime;
    if (prime < smallest) {
      for (prime = smallest; prime < 4 * usual && !isFree(prime);) ++prime;
    }
    if (!isFree(prime)) return false;
    symbol.standIns[0] = prime;
    symbol.standIns[1] = prime - 1;
    taken.insert(prime);
  }
  return true;
}

bool StandIns::hasOnlyMonomials() const {
  const auto each = [&](auto sizeOf) {
    Shape sizes;
    for (const Symbol& symbol : symbols_) sizes.push_back(sizeOf(symbol));
    return sizes;
  };
  const std::optional<Shape> first =
      allSizesFor(each([](const Symbol& s) { return s.standIns[0]; }));
  const auto agrees = [&](const Shape& sizes, bool mustRun) {
    const std::optional<Shape> found = allSizesFor(sizes);
    if (!found) return !mustRun;
    return std::ranges::equal(*first, *found, [&](int64_t a, int64_t b) {
      return Monomial::of(a, symbols_).at(sizes) == b;
    });
  };
  if (!first || !agrees(each([](const Symbol& s) { return s.standIns[1]; }), true)) return false;
  constexpr int64_t longest = 1 << 16;
  for (int64_t length = 1; length <= longest; length *= 2) {
    const auto within = [=](const Symbol& s) {
      return std::max(s.range.least, s.range.most < 0 ? length : std::min(length, s.range.most));
    };
    if (!agrees(each(within), false)) return false;
  }
  return true;
}

Shapes StandIns::shapesFor(Ints sizes) const {
  Shapes shapes;
  for (const Value& input : source_->function().body.params()) {
    if (!isStatic(input.shape())) shapes[input.name] = input.shape();
  }
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    for (const auto& [input, axis] : symbols_[i].places) shapes[input][axis] = sizes[i];
  }
  return shapes;
}

Shapes StandIns::shapes(int which) const {
  Shape sizes;
  for (const Symbol& symbol : symbols_) sizes.push_back(symbol.standIns[which]);
  return shapesFor(sizes);
}

/// Those of every value in turn. Nothing if the function cannot run.
std::optional<Shape> StandIns::allSizesFor(Ints sizes) const try {
  const std::unique_ptr<Module> copy = sized(shapesFor(sizes));
  Shape all;
  for (const Operation& op : copy->function().body) {
    for (const Value& result : op.results()) llvm::append_range(all, result.shape());
  }
  return all;
} catch (const Error&) {
  return std::nullopt;
}

std::unique_ptr<Module> StandIns::sized(const Shapes& shapes) const {
  std::unique_ptr<Module> copy = clone(*source_);
  Function& function = copy->function();
  for (Value& input : function.body.params()) {
    if (shapes.contains(input.name)) input.type.shape = shapes.at(input.name);
  }
  for (Operation& op : function.body) {
    inferSizes(op);
    if (!op.is(Op::reshape) || op.operand("shape")->constant()) continue;
    op.setOperand("shape",
                  OpBuilder(function.opset, op).constant(intsTensor(op.result()->shape())));
  }
  return copy;
}

}  // namespace milane::passes
