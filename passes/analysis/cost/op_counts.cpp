#include "passes/analysis/cost/op_counts.h"

#include "ir/names.h"
#include "passes/analysis/cost/work.h"
#include "passes/ane/support.h"

namespace milane::passes {

using namespace ir;

Statistics opCountsOf(const Function& function) {
  Statistics total;
  CountedWeights counted;
  function.body.walk([&](const Operation& op) {
    if (!isStoredConstant(&op)) {
      ++total.ops;
      ++total.opsByKind[op.name()];
    }
    if (!op.is(Op::const_) || !counted.add(op)) return;
    const Value& value = *op.result();
    const int64_t count = value.constant() ? value.constant()->size() : elementCount(value.shape());
    if (count > longestInline) total.weightBytes += byteSize(value.dtype(), count);
  });
  return total;
}

}  // namespace milane::passes
