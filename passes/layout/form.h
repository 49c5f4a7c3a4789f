// The order in which a tensor's axes are stored.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include "ir/op_builder.h"
#include "passes/vocabulary.h"

namespace milane::passes {

/// For each stored axis, outermost first, the axis of the tensor that it is. Axes of size 1 are all
/// alike, so each is just `unit`, and a form may have any number of them: [1, S, C] stored as
/// [1, C, 1, S] is {unit, 2, unit, 1}.
using Form = llvm::SmallVector<std::int16_t, 8>;

inline constexpr std::int16_t unit = -1;

/// A tensor stored just as its type says.
Form plainForm(Ints shape);

/// `form` without its units. Two forms of one order hold the same elements in the same sequence.
Form orderOf(const Form& form);
bool haveSameOrder(const Form& a, const Form& b);

/// Where `axis` is in `form`; its size if it is not.
int64_t positionIn(const Form& form, int64_t axis);

/// `form` with `names[a]` for each axis a.
Form renamed(const Form& form, const Form& names);

/// The units of `slots`, with the axes of `order` between them.
Form refilled(const Form& slots, const Form& order);

/// Drops leading units until at most `rank` axes are left. Broadcasting puts them back.
Form trimmed(Form form, int64_t rank);

Shape storedShape(const Form& form, Ints shape);

/// `x` holds a tensor of shape `shape` in the form `from`. Takes a reshape if the rank changes or
/// only units move, and then a transpose if the order changes.
Value* convert(OpBuilder& builder, Value* x, Ints shape, const Form& from, const Form& to);

}  // namespace milane::passes
