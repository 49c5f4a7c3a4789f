#include "runtime/overflow_watch.h"

#include <algorithm>
#include <cstdint>

#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostics.h"

namespace milane::runtime {
namespace {

/// Some element's bits under `mask` are `pattern`.
template <class Bits>
bool holds(const Tensor& tensor, Bits mask, Bits pattern) {
  // At -O2, compilers vectorise only a loop of fixed length with no early exit.
  constexpr std::size_t chunk = 256;
  const auto* next = reinterpret_cast<const Bits*>(tensor.bytes().data());
  const Bits* end = next + tensor.bytes().size() / sizeof(Bits);
  for (; static_cast<std::size_t>(end - next) >= chunk; next += chunk) {
    Bits found = 0;
    for (std::size_t i = 0; i < chunk; ++i) found |= static_cast<Bits>(next[i] & mask) == pattern;
    if (found != 0) return true;
  }
  return std::any_of(next, end, [=](Bits bits) { return (bits & mask) == pattern; });
}

bool isFinite(const Tensor& tensor) {
  if (tensor.dtype() == fp16) return !holds<std::uint16_t>(tensor, 0x7C00, 0x7C00);
  return tensor.dtype() != fp32 || !holds<std::uint32_t>(tensor, 0x7F800000, 0x7F800000);
}

bool hasHalfInfinity(const Tensor& tensor) {
  return tensor.dtype() == fp16 && holds<std::uint16_t>(tensor, 0x7FFF, 0x7C00);
}

}  // namespace

void OverflowWatch::input(const ir::Value& port, const Tensor& given, const Tensor& converted) {
  if (!isOn() || isFinite(converted)) return;
  notFinite_.insert(&port);
  if (isFinite(given) && hasHalfInfinity(converted)) warn(port, "its conversion");
}

void OverflowWatch::operator()(const ir::Operation& op, const ir::Data& results) {
  for (std::size_t i = 0; i < results.size() && isOn(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&results[i]);
    if (!tensor || isFinite(*tensor)) continue;
    const bool isInherited =
        op.blockCount() > 0 || llvm::any_of(op.operands(), [&](const ir::Operand& operand) {
          return mayNotBeFinite(*operand.value());
        });
    if (!isInherited && hasHalfInfinity(*tensor)) warn(*op.result(i), op.name());
    notFinite_.insert(op.result(i));
  }
}

bool OverflowWatch::mayNotBeFinite(const ir::Value& value) const {
  if (const Tensor* constant = value.constant()) return !isFinite(*constant);
  // What a list or a state holds is not in sight.
  if (!value.type.isTensor() && value.type.kind() != ir::TypeKind::buffer) return true;
  if (value.producer()) return notFinite_.contains(&value);
  // Nor is what a loop carries, which is trusted only if all that it starts from or yields is.
  const ir::Operation& user = value.uses().front().user();
  for (const ir::Operation* loop = user.parent()->parent(); loop; loop = loop->parent()->parent()) {
    if (!loop->is("while_loop")) continue;
    for (const ir::Block& block : loop->blocks()) {
      for (int i = 0; i < static_cast<int>(block.paramCount()); ++i) {
        if (block.param(i) != &value) continue;
        const ir::Value& next = *std::next(loop->block(1).outputs().begin(), i)->value();
        return notFinite_.contains(&next) || (next.constant() && !isFinite(*next.constant())) ||
               mayNotBeFinite(*std::next(loop->operands().begin(), i)->value());
      }
    }
  }
  return notFinite_.contains(&value);
}

void OverflowWatch::warn(const ir::Value& value, std::string_view cause) {
  hasWarned_ = true;
  Diagnostic warning = ir::makeDiagnostic(
      Severity::warning, value.location, ir::Code::fp16Overflow,
      fmt::format("'{}' passes fp16's 65504: {} turns finite numbers into infinity; first overflow "
                  "in the program",
                  value.name, cause));
  warning.fix =
      "the outputs may be wrong; `milane ranges` on the source model says how large it gets";
  onWarning_(warning);
}

}  // namespace milane::runtime
