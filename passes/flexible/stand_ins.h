// Compiling a flexible function with the passes that need known sizes.
//
// The function is compiled twice, with other sizes standing in for its unknown ones each time. If
// the two results differ in nothing but those sizes, they are made one flexible function again.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/flexibility.h"
#include "ir/module.h"

namespace milane::passes {

/// One unknown size, which several axes of the inputs may have.
struct Symbol {
  struct Place {
    std::string input;
    std::int64_t axis;
  };
  std::vector<Place> places;
  ir::SizeRange range;
  /// The first is a prime that divides no other size of the function.
  std::int64_t standIns[2] = {};
};

using Symbols = std::vector<Symbol>;

/// A size as `factor` times some symbols.
struct Monomial {
  std::int64_t factor = 0;
  /// Indices, with repeats.
  std::vector<std::size_t> symbols{};

  /// The one that is `size` with the first stand-ins.
  static Monomial of(std::int64_t size, const Symbols& all);
  std::int64_t at(ir::Ints sizes) const;
};

class StandIns {
 public:
  /// `source` has one function, and must outlive the result. Nothing unless each size in it is a
  /// monomial, whatever the inputs: no flexible axis may be padded, strided or cut to a length.
  static std::optional<StandIns> of(const ir::Module& source);

  const Symbols& symbols() const { return symbols_; }
  /// The shapes of the inputs, with the first stand-ins or the second.
  ir::Shapes shapes(int which) const;
  /// A copy whose every type is known. What it computes from sizes stays an op, but for the shapes
  /// of reshapes, so `fold-known-sizes` must not run on it. Throws Error.
  std::unique_ptr<ir::Module> sized(const ir::Shapes& shapes) const;

 private:
  StandIns(const ir::Module& source, Symbols symbols)
      : source_(&source), symbols_(std::move(symbols)) {}
  ir::Shapes shapesFor(ir::Ints sizes) const;
  std::optional<Shape> allSizesFor(ir::Ints sizes) const;
  bool chooseStandIns();
  bool hasOnlyMonomials() const;

  const ir::Module* source_;
  Symbols symbols_;
};

/// Makes `first` flexible where it differs from `second`. They were compiled from the first and the
/// second stand-ins. Returns false, and spoils `first`, if they differ in more than sizes.
bool generalise(ir::Function& first, const ir::Function& second, const Symbols& symbols);

}  // namespace milane::passes
