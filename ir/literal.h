// Constant values as the text has them: in `const` ops, arguments and attributes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"
#include "support/location.h"

namespace milane::ir {

/// `BLOBFILE(path = ..., offset = ...)`.
struct BlobReference {
  std::string path;          ///< As written, with `@model_path/`.
  std::uint64_t offset = 0;  ///< Of the record, not of its data.
};

struct Literal {
  /// As declared. It may have unknown sizes, which `tensor` then settles.
  Type type{};
  /// The value of a tensor type. Absent for a blob whose file has not been read.
  std::optional<Tensor> tensor{};
  /// Where the value is stored, if it is not written inline.
  std::optional<BlobReference> blob{};
  /// The elements of a list or tuple, or a dict's keys and values in turn.
  std::vector<Literal> members{};
  Location location{};

  static Literal of(Tensor tensor) { return {Type::of(tensor), std::move(tensor)}; }
  /// In a dict, or in a pair, the value that follows the string `key`; null if there is none.
  const Literal* entry(std::string_view key) const;
};

/// `a == b`, for the names of ops and parameters. They are so short, and so often compared, that
/// the call of `memcmp` would show.
inline bool isSameName(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

struct Attribute {
  std::string name;
  Literal value;
};

/// In any order; the printer sorts them.
using Attributes = std::vector<Attribute>;

inline const Literal* findAttribute(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (isSameName(attribute.name, name)) return &attribute.value;
  }
  return nullptr;
}

}  // namespace milane::ir
