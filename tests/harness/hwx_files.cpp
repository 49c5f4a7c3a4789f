#include "harness/hwx_files.h"

#include <array>
#include <vector>

#include <fmt/format.h>

namespace milane::test {
namespace {

using std::uint32_t;

/// A 64-bit field is two words, the low one first.
std::string words(const std::vector<std::size_t>& values) {
  std::string bytes;
  for (const std::size_t value : values) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(value >> shift);
  }
  return bytes;
}

std::string padded(std::string bytes, std::size_t size) {
  bytes.resize(size);
  return bytes;
}

std::string command(uint32_t kind, const std::string& body) {
  const std::size_t size = (body.size() + 7) / 8 * 8;
  return words({kind, 8 + size}) + padded(body, size);
}

/// With one section. A port's has no bytes in the file, and `offset` 0.
std::string segment(const std::string& name, const std::string& section, std::size_t address,
                    std::size_t size, std::size_t offset) {
  return command(0x19,
                 padded(name, 16) +
                     words({address, 0, size, 0, offset, 0, offset ? size : 0, 0, 1, 1, 1, 0}) +
                     padded(section, 16) + padded(name, 16) +
                     words({address, 0, size, 0, offset, 0, 0, 0, 0, 0, 0, 0}));
}

struct HwxPortRecipe {
  uint32_t role;
  std::string name;
  std::array<std::size_t, 4> extents, strides;
  std::size_t address;
};

std::string portRecord(const HwxPortRecipe& port) {
  std::vector<std::size_t> fields(30);
  const std::size_t strings = 16 + 4 * fields.size();
  fields[1] = port.role;
  fields[2] = strings;
  fields[4] = fields[27] = strings + 4;
  fields[5] = 5;
  for (int i = 0; i < 4; ++i) {
    fields[6 + i] = port.extents[i];
    fields[16 + 2 * i] = port.strides[i];
  }
  fields[10] = fields[26] = 1;
  fields[28] = port.strides[0] - 2;
  return command(0x4, words({3, fields.size()}) + words(fields) + "net" + '\0' + port.name + '\0');
}

std::string shapeSymbol(const HwxPortRecipe& port) {
  std::string text = port.name + ":t11=";
  for (int i = 0; i < 4; ++i) {
    text += fmt::format("ar1;0;{};{}=s{}{}:", port.extents[i], 12 + i, port.strides[i], "nchw"[i]);
  }
  return text + "5";
}

std::string tasks(uint32_t subtype) {
  const auto linked = [](std::size_t next) { return padded(padded("", 0x1c) + words({next}), 64); };
  if (subtype <= 4) return linked(64) + linked(128) + linked(0);
  const auto sized = [](std::size_t count, std::size_t room) {
    return padded(words({count << 16}), room);
  };
  return padded("", 16) + sized(9, 48) + sized(0, 16) + sized(12, 48) + sized(16, 64);
}

}  // namespace

std::string hwxFile(const HwxRecipe& recipe) {
  const HwxPortRecipe ports[] = {{1, recipe.input, {2, 3, 5, 7}, {960, 320, 64, 2}, 0x8000},
                                 {2, "y@output", {1, 4, 1, 40}, {512, 128, 128, 2}, 0xC000}};
  std::string symbols;
  std::string strings(1, '\0');
  const auto addSymbol = [&](uint32_t kind, const std::string& text) {
    symbols += words({strings.size(), kind, 0, 0});
    strings += text + '\0';
  };
  addSymbol(0x80, "float16:t5=r1;2;0");

  std::string commands;
  for (const HwxPortRecipe& port : ports) {
    commands += segment("__FVMLIB", "__data", port.address, port.strides[0], 0);
    commands += recipe.hasWideBindings
                    ? command(0x40, words({24, 0, port.address, 0}) + port.name + '\0')
                    : command(0x6, words({20, 0, port.address}) + port.name + '\0');
    commands += portRecord(port);
    if (recipe.hasShapeSymbols) addSymbol(0x20, shapeSymbol(port));
  }
  commands += command(0x8, "ANEC v1\n" + recipe.compiler + "\n\t-i /Users/someone/net.plist\n");

  // Three more commands, which point past all of them.
  const std::size_t symbolsAt = 32 + commands.size() + 24 + 2 * std::size_t{152};
  const std::size_t stringsAt = symbolsAt + symbols.size();
  const std::size_t constantsAt = stringsAt + strings.size();
  const std::string constants(96, '\1');
  commands += command(0x2, words({symbolsAt, symbols.size() / 16, stringsAt, strings.size()}));
  commands += segment("__TEXT", "__const", 0x5000, constants.size(), constantsAt);
  commands += segment("__TEXT", "__text", 0x4000, hwxTaskBytes, constantsAt + constants.size());
  return words({0xBEEFFACE, 0x80, recipe.subtype, 2, 10, commands.size(), 0x200000, 0}) + commands +
         symbols + strings + constants + tasks(recipe.subtype);
}

}  // namespace milane::test
