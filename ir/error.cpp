// Renders diagnostics as text.
#include "milane/error.h"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Unicode.h>

namespace milane {
namespace {

/// Takes the first character off `text`, and returns it in a form that a terminal only displays.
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

class Renderer {
 public:
  explicit Renderer(bool colour) : colour_(colour) {}

  std::string render(const Diagnostic& diagnostic) {
    const bool isError = diagnostic.severity == Severity::error;
    headline(diagnostic.position, isError ? "error" : "warning", isError ? red : magenta);
    text_ +=
        fmt::format("{} [{}]\n", painted(bold, printable(diagnostic.message)), diagnostic.code);
    excerpt(diagnostic.position);
    for (const Note& note : diagnostic.notes) {
      headline(note.position, "note", cyan);
      text_ += printable(note.message) + "\n";
      excerpt(note.position);
    }
    if (!diagnostic.fix.empty()) {
      text_ += fmt::format("  {} {}\n", painted(green, "fix:"), printable(diagnostic.fix));
    }
    return text_;
  }

 private:
  static constexpr std::string_view bold = "1", red = "1;31", green = "1;32", magenta = "1;35",
                                    cyan = "1;36";

  std::string painted(std::string_view style, std::string_view text) const {
    return colour_ ? fmt::format("\033[{}m{}\033[0m", style, text) : std::string(text);
  }

  void headline(const Position& position, std::string_view label, std::string_view style) {
    std::string place = position.file.empty() ? "milane" : printable(position.file);
    if (position.line > 0) place += fmt::format(":{}", position.line);
    if (position.column > 0) place += fmt::format(":{}", position.column);
    text_ += painted(bold, place + ":") + " " + painted(style, fmt::format("{}:", label)) + " ";
  }

  void excerpt(const Position& position) {
    if (position.excerpt.empty()) return;
    std::string shown;
    int before = 0;
    int under = 0;
    std::string_view rest = position.excerpt;
    for (int column = 1; !rest.empty(); ++column) {
      const std::string character = takePrintable(rest);
      if (shown.empty() && character == " " && column < position.excerptColumn) continue;
      shown += character;
      const int width = std::max(llvm::sys::unicode::columnWidthUTF8(character), 0);
      if (column < position.excerptColumn) {
        before += width;
      } else if (column < position.excerptColumn + position.length) {
        under += width;
      }
    }
    text_ += fmt::format("    {}\n    {}{}\n", shown, std::string(before, ' '),
                         painted(green, "^" + std::string(std::max(under, 1) - 1, '~')));
  }

  bool colour_;
  std::string text_;
};

std::string renderAll(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += render(diagnostic);
  if (!text.empty()) text.pop_back();
  return text;
}

}  // namespace

std::string render(const Diagnostic& diagnostic, bool colour) {
  return Renderer(colour).render(diagnostic);
}

Error::Error(std::vector<Diagnostic> diagnostics)
    : std::runtime_error(renderAll(diagnostics)), diagnostics_(std::move(diagnostics)) {}

}  // namespace milane
