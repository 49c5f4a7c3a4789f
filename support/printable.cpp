#include "support/printable.h"

#include <fmt/format.h>
#include <llvm/Support/ConvertUTF.h>

namespace milane::inline support {

std::string takePrintable(std::string_view& text) {
  const auto* start = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* end = start;
  llvm::UTF32 point = 0;
  if (llvm::convertUTF8Sequence(&end, start + text.size(), &point, llvm::strictConversion) !=
      llvm::conversionOK) {
    text.remove_prefix(1);
    return fmt::format("<{:02X}>", *start);
  }
  const std::string_view character = text.substr(0, end - start);
  text.remove_prefix(character.size());
  if (point == '\t') return " ";
  const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
  const bool invisible = (point >= 0x200B && point <= 0x200F) ||
                         (point >= 0x2028 && point <= 0x202E) ||
                         (point >= 0x2066 && point <= 0x2069) || point == 0xFEFF;
  return control || invisible ? fmt::format("<U+{:04X}>", point) : std::string(character);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) result += takePrintable(text);
  return result;
}

}  // namespace milane::inline support
