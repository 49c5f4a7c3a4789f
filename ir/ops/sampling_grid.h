// What the image ops share: the size of their result, and where `sampling_mode` puts its samples.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// Where sample `index` of `count` lies, along an axis whose first pixel is at 0 and whose last is
/// at `last`. It may lie a little outside them.
using Grid = double (*)(double index, double count, double last);

/// `sampling_mode`, which names a Grid.
Param samplingMode();
Grid gridNamed(std::string_view mode);

/// `x` with its last two sizes taken from the arguments `height` and `width`.
Type withImageSize(const Call& call, std::string_view height, std::string_view width);

/// Returns `result`, unless it has elements and `x` has none to make them from.
Type sampledFromX(const Call& call, Type result);

}  // namespace milane::ir
