// Checking the arguments of one call of a layer.
#pragma once

#include <string>

#include "ir/tensor/shape.h"
#include "milane/graph.h"
#include "support/diagnostics.h"

namespace milane::ir {

struct LayerCall {
  std::string layer;
  Where where;

  template <class... Args>
  void require(bool holds, Code code, fmt::format_string<Args...> format, Args&&... args) const {
    if (holds) return;
    fail(Location::inFile(where.file_name(), where.line()), code, "{}: {}", layer,
         fmt::format(format, std::forward<Args>(args)...));
  }

  /// `expected` follows "must".
  void requireShape(bool holds, std::string_view name, const milane::Value& x,
                    std::string_view expected) const {
    require(holds, Code::shapeMismatch, "'{}' must {}, but has shape {}", name, expected,
            shapeText(x.shape(where)));
  }

  void requireHeads(std::string_view name, const milane::Value& x, std::int64_t headSize) const {
    require(headSize > 0, Code::argumentValue, "the head size must be positive, but is {}",
            headSize);
    const Shape& shape = x.shape(where);
    requireShape(shape.size() == 3 && std::ranges::min(shape) > 0 && shape[2] % headSize == 0, name,
                 x, fmt::format("be [batch, tokens, heads * {}] with known sizes", headSize));
  }
};

}  // namespace milane::ir
