// For a program whose int32 stands for a wider type, as ONNX's int64 does.
#pragma once

#include "ir/eval/arithmetic.h"

namespace milane::ir {

/// Throws Error if the op's int32 `result` has wrapped around or saturated.
void requireExact(const Call& call, const Tensor& result);

class ExactIntegers final : public Arithmetic {
 public:
  Data evaluate(Call& call) override;
};

}  // namespace milane::ir
