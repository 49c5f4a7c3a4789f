// The `.e5` file that Core ML compiles a model to: a FlatBuffer that says which back end runs each
// part. The parts' own programs are elsewhere.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/location.h"

namespace milane::formats {

struct E5Tensor {
  std::vector<std::uint64_t> shape{};
  /// In bytes, one for each axis.
  std::vector<std::uint64_t> strides{};
  std::uint64_t bytes = 0;
};

struct E5Port {
  /// "input", "output" or "in-out".
  std::string role{};
  std::string name{};
  std::string type{};
  /// Nothing for a surface, whose layout is not known.
  std::optional<E5Tensor> tensor{};
};

struct E5Operation {
  std::string name{};
  std::string backEnd{};
  /// The program that it runs, if it names one. The reader opens no such path.
  std::string path{};
  std::string entry{};
  std::vector<E5Port> ports{};
};

struct E5Function {
  std::string name{};
  std::vector<E5Port> ports{};
  std::vector<std::vector<E5Operation>> blocks{};
};

/// Strings are the file's own bytes. A value that has no known name is given as a number.
struct E5 {
  std::string version{};
  std::uint32_t target = 0;
  std::vector<std::pair<std::string, std::string>> buildInfo{};
  std::vector<E5Function> functions{};
};

/// Verifies the buffer and each one nested in it, and checks every index and offset. Time and
/// memory are linear in the size of `bytes`: a file that shares its parts so much that they would
/// not be is refused. Throws Error at `location`.
E5 readE5(std::string_view bytes, const Location& location);

}  // namespace milane::formats
