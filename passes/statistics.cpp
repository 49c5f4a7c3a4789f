#include "milane/statistics.h"

#include "ir/module.h"
#include "ir/names.h"
#include "passes/ane/support.h"

namespace milane {

Statistics& Statistics::operator+=(const Statistics& other) {
  ops += other.ops;
  transposes += other.transposes;
  weightBytes += other.weightBytes;
  return *this;
}

Statistics statistics(const Program& program, std::string_view function) {
  Statistics total;
  program.module().function(function).body.walk([&](const ir::Operation& op) {
    total.ops += !passes::isStoredConstant(&op);
    total.transposes += op.is("transpose");
    if (!op.is("const")) return;
    const int64_t count = ir::elementCount(op.result()->shape());
    if (count > ir::longestInline) total.weightBytes += ir::byteSize(op.result()->dtype(), count);
  });
  return total;
}

}  // namespace milane
