// numpy's format for one array: a header that is a Python dict, then the elements.
#pragma once

#include <string>
#include <string_view>

#include "formats/npz/zip.h"
#include "milane/tensor.h"
#include "support/location.h"

namespace milane::formats {

inline constexpr std::string_view npyMagic = "\x93NUMPY";

/// The array in `member`, whose memory it takes over. Throws Error at `file`.
Tensor readNpy(ZipMember member, const Location& file);

/// `dtype` if numpy has it, else the narrowest type of numpy's that holds it exactly. Not for
/// strings.
DType numpyType(DType dtype);

/// What precedes the bytes of `tensor`, whose type numpy has.
std::string npyHeader(const Tensor& tensor);

}  // namespace milane::formats
