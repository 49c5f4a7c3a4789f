// Named tensors in files: trained weights and checkpoints.
#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/tensor.h"

namespace milane {

/// The free text in the header of a .safetensors file.
using Metadata = std::map<std::string, std::string, std::less<>>;

/// An immutable set of named tensors, or the part of one under a prefix. Copies are cheap.
class MILANE_API Weights {
 public:
  // Declared so that a move copies, and no Weights is ever empty.
  Weights(const Weights&) = default;
  Weights& operator=(const Weights&) = default;

  /// Any string. It notes the line that it is written on, since `[]` can have no default parameter.
  struct Name {
    template <std::convertible_to<std::string_view> Text>
    Name(const Text& name, std::source_location line = std::source_location::current())
        : text(name), where(line) {}

    std::string_view text;
    std::source_location where;
  };

  /// Opens a .safetensors file, the `.json` index of a sharded one, an .npz archive, or a folder
  /// that holds `model.safetensors` or `model.safetensors.index.json`. A .safetensors file is
  /// mapped, so it may be replaced but not changed in place while its tensors live. Throws Error.
  static Weights open(const std::filesystem::path& path);

  /// The tensors whose names start with `prefix` and a dot, under the rest of their names. There
  /// may be none. An empty prefix changes nothing.
  Weights scope(std::string_view prefix) const;

  /// In the type that it is stored in. It shares the file's memory, and keeps that alive. If there
  /// is none, throws an Error that suggests the nearest name.
  Tensor operator[](Name name) const;

  bool contains(std::string_view name) const;
  /// Sorted.
  std::vector<std::string> names() const;
  /// Every tensor, under its name in this scope.
  Tensors tensors() const;
  /// The same in every scope. Where shards differ, the first by name decides.
  const Metadata& metadata() const;

 private:
  struct MILANE_PRIVATE Contents;
  Weights(std::shared_ptr<const Contents> contents, std::string prefix)
      : contents_(std::move(contents)), prefix_(std::move(prefix)) {}

  std::shared_ptr<const Contents> contents_;
  std::string prefix_;  // Empty, or ends with a dot.
};

/// Writes a .safetensors file, whole or not at all, even if the process is killed or power is lost.
/// Integers under 8 bits are widened to 8. Throws Error.
MILANE_API void saveSafetensors(const Tensors& tensors, const std::filesystem::path& file,
                                const Metadata& metadata = {});

}  // namespace milane
