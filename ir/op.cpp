#include "ir/op.h"

#include <algorithm>

namespace milane::ir {
namespace {

constexpr std::string_view opNames[] = {
#define MILANE_OP(enumerator, name) name,
#include "generated/ops.def"
#undef MILANE_OP
};
static_assert(std::ranges::is_sorted(opNames));

}  // namespace

std::string_view toString(Op op) { return op == Op::opaque ? "" : opNames[static_cast<int>(op)]; }

Op opNamed(std::string_view name) {
  const auto* found = std::ranges::lower_bound(opNames, name);
  return found != std::end(opNames) && *found == name ? static_cast<Op>(found - opNames)
                                                      : Op::opaque;
}

}  // namespace milane::ir
