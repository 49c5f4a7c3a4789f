// Renders diagnostics as text.
#include "milane/error.h"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Unicode.h>

#include "support/printable.h"

namespace milane {
namespace {

class Renderer {
 public:
  explicit Renderer(bool colour) : colour_(colour) {}

  std::string render(const Diagnostic& diagnostic) {
    switch (diagnostic.severity) {
      case Severity::note: headline(diagnostic.position, "note", cyan); break;
      case Severity::warning: headline(diagnostic.position, "warning", magenta); break;
      case Severity::error: headline(diagnostic.position, "error", red); break;
    }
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
