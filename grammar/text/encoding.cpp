#include "grammar/text/encoding.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include "grammar/other_formats.h"
#include "support/diagnostics.h"
#include "support/limits.h"

namespace milane::grammar {
namespace {

void checkSize(const std::string& name, std::string_view text) {
  if (text.size() <= limits::textBytes) return;
  fail(Location::inFile(name), Code::limitExceeded,
       "the text has {} bytes, which is above the limit of {}", text.size(), limits::textBytes);
}

[[noreturn]] void refuseEncoding(const Location& location, std::string message) {
  Diagnostic error =
      makeDiagnostic(Severity::error, location, Code::badEncoding, std::move(message));
  error.fix = "save the file as UTF-8";
  fail(std::move(error));
}

std::string_view validUtf8In(std::string_view bytes) {
  const auto* const first = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  const llvm::UTF8* next = first;
  llvm::isLegalUTF8String(&next, first + bytes.size());
  return bytes.substr(0, next - first);
}

void checkUtf8(const std::string& name, std::string_view bytes) {
  const std::string_view good = validUtf8In(bytes);
  if (good.size() == bytes.size()) return;
  constexpr std::size_t shown = 200;
  const auto source = std::make_shared<Source>(
      name, fmt::format("{}\uFFFD{}", good, validUtf8In(bytes.substr(good.size() + 1, shown))));
  refuseEncoding({source, static_cast<std::uint32_t>(good.size()), 1},
                 fmt::format("invalid UTF-8: no character starts with byte 0x{:02X} here",
                             static_cast<std::uint8_t>(bytes[good.size()])));
}

}  // namespace

std::shared_ptr<const Source> decode(std::string name, std::string_view bytes) {
  const llvm::ArrayRef<char> all(bytes.data(), bytes.size());
  std::string text;
  if (llvm::hasUTF16ByteOrderMark(all)) {
    checkSize(name, bytes);
    // Text has no zero character, and UTF-32 read as UTF-16 opens with one.
    if (!llvm::convertUTF16ToUTF8String(all, text) || text.starts_with('\0')) {
      refuseEncoding(Location::inFile(name), "it has UTF-16's byte order mark, but is not UTF-16");
    }
    checkSize(name, text);
  } else {
    refuseBinary(name, bytes);
    checkSize(name, bytes);
    if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
    checkUtf8(name, bytes);
    text = bytes;
  }
  return std::make_shared<Source>(std::move(name), std::move(text));
}

}  // namespace milane::grammar
