// Small E5 files, built by field number and not through the reader's schema.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace milane::test {

/// Symbols 0 to 3 are the operands, 4 and 6 the operations, 5 and 7 their attributes, 8 is
/// `build_info` and 9 the function. Sections 0 to 2 hold operands, bodies and descriptors.
struct E5Recipe {
  std::uint16_t magic = 0xE4E5;
  std::uint16_t version = 2;
  std::string input = "x";
  std::vector<std::uint64_t> inputStrides{12, 4};
  std::uint8_t inputFamily = 4;
  std::uint8_t stateKind = 2;
  /// Of the second operation. The first is a cast.
  std::uint32_t opcode = 1;
  std::uint8_t bnnsForm = 2;
  std::uint64_t attributes = 7;
  std::vector<std::uint64_t> functionInputs{0};
  std::vector<std::uint64_t> blockInputs{0};
  std::vector<std::vector<std::uint64_t>> blocks{{4, 6}};
  /// How many symbols have the function's body.
  int functions = 1;
  std::uint32_t functionSection = 1;
  std::optional<std::uint64_t> functionOffset{};
  std::optional<std::uint64_t> inputDescriptorOffset{};
  /// Of the function's body, in place of the true ones.
  std::optional<std::uint32_t> sizePrefix{};
  std::optional<std::uint32_t> rootOffset{};
  /// Bytes before the first body and the first descriptor.
  std::size_t padding = 0;
  std::uint32_t bodiesPayload = 1;
  std::optional<std::uint64_t> bodiesSize{};
  std::string descriptorSection = "__sym_desc__";
};

/// `main` casts `x`, fp32 [2, 3], to `half`. `net` takes that and the surface `state`, and gives
/// `y`, int32 [5].
std::string e5File(const E5Recipe& recipe = {});

}  // namespace milane::test
