#include "runtime/overflow_watch.h"

#include <cstdint>

#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/half.h"
#include "support/diagnostics.h"

namespace milane::runtime {

using ir::hasHalfInfinity;
using ir::hasNonFinite;

void OverflowWatch::input(const ir::Value& port, const Tensor& given, const Tensor& converted) {
  if (!isOn() || !hasNonFinite(converted)) return;
  notFinite_.insert(&port);
  if (!hasNonFinite(given) && hasHalfInfinity(converted)) warn(port, "its conversion");
}

void OverflowWatch::operator()(const ir::Operation& op, const ir::Data& results) {
  for (std::size_t i = 0; i < results.size() && isOn(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&results[i]);
    if (!tensor || !hasNonFinite(*tensor)) continue;
    const bool isInherited =
        op.blockCount() > 0 || llvm::any_of(op.operands(), [&](const ir::Operand& operand) {
          return mayNotBeFinite(*operand.value());
        });
    if (!isInherited && hasHalfInfinity(*tensor)) warn(*op.result(i), op.name());
    notFinite_.insert(op.result(i));
  }
}

bool OverflowWatch::mayNotBeFinite(const ir::Value& value) const {
  if (const Tensor* constant = value.constant()) return hasNonFinite(*constant);
  // What a list or a state holds is not in sight.
  if (!value.type.isTensor() && value.type.kind() != ir::TypeKind::buffer) return true;
  if (value.producer()) return notFinite_.contains(&value);
  // Nor is what a loop carries, which is trusted only if all that it starts from or yields is.
  const ir::Operation& user = value.uses().front().user();
  for (const ir::Operation* loop = user.parent()->parent(); loop; loop = loop->parent()->parent()) {
    if (!loop->is(ir::Op::while_loop)) continue;
    for (const ir::Block& block : loop->blocks()) {
      for (int i = 0; i < static_cast<int>(block.paramCount()); ++i) {
        if (block.param(i) != &value) continue;
        const ir::Value& next = *std::next(loop->block(1).outputs().begin(), i)->value();
        return notFinite_.contains(&next) || (next.constant() && hasNonFinite(*next.constant())) ||
               mayNotBeFinite(*std::next(loop->operands().begin(), i)->value());
      }
    }
  }
  return notFinite_.contains(&value);
}

void OverflowWatch::warn(const ir::Value& value, std::string_view cause) {
  hasWarned_ = true;
  Diagnostic warning = makeDiagnostic(
      Severity::warning, value.location, Code::fp16Overflow,
      fmt::format("'{}' passes fp16's 65504: {} turns finite numbers into infinity; first overflow "
                  "in the program",
                  value.name, cause));
  warning.fix =
      "the outputs may be wrong; `milane compile --inputs` with these inputs makes room for them";
  deliver(warning, onWarning_);
}

}  // namespace milane::runtime
