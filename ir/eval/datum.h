// What a value holds at run time.
#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/eval/list.h"
#include "milane/tensor.h"

namespace milane::ir {

/// The one mutable thing in MIL. Copies name the same cell.
struct State {
  std::shared_ptr<Tensor> cell;
};

/// A `tensor_buffer` is held as the dense tensor that it stands for.
using Datum = std::variant<Tensor, List, State>;
using Data = std::vector<Datum>;

}  // namespace milane::ir
