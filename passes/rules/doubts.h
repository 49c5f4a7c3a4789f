// Forms that rules and passes both need to recognise.
#pragma once

#include "ir/operation.h"

namespace milane::passes::rules {

/// An `avg_pool` that counts its padding, and whose last windows reach beyond it. Throws NotKnown.
bool countsOverhang(const ir::Operation& op);

/// The operand of a `mul` that comes from a reduction, if the other is a constant 0. Else null.
ir::Value* zeroedReductionOf(const ir::Operation& op);

/// An int32 input of one element, or a `concat` of such with constants, that is used only to place
/// a `slice_by_size` or a `slice_update`, as in a KV cache.
bool isPosition(const ir::Value& value);

}  // namespace milane::passes::rules
