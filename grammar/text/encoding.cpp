#include "grammar/text/encoding.h"

#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include <llvm/Support/ConvertUTF.h>

#include "grammar/other_formats.h"
#include "support/diagnostics.h"
#include "support/limits.h"

namespace milane::grammar {
namespace {

using ir::Code;

enum class ByteOrder { little, big };

void checkSize(const std::string& name, std::string_view text) {
  if (text.size() <= ir::limits::textBytes) return;
  fail(ir::Location::inFile(name), Code::limitExceeded,
       "the text has {} bytes, which is above the limit of {}", text.size(), ir::limits::textBytes);
}

/// MIL starts with ASCII, so without a mark the zero half of its first characters tells.
std::optional<ByteOrder> utf16Order(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return ByteOrder::little;
  if (bytes.starts_with("\xFE\xFF")) return ByteOrder::big;
  if (bytes.size() < 4) return std::nullopt;
  if (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) return ByteOrder::little;
  if (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]) return ByteOrder::big;
  return std::nullopt;
}

/// `good` is the text up to the fault, and `rest` is what to show after it.
[[noreturn]] void failAfter(const std::string& name, std::string_view good, std::string_view rest,
                            std::string_view message) {
  const auto source = std::make_shared<ir::Source>(name, fmt::format("{}\uFFFD{}", good, rest));
  Diagnostic error =
      makeDiagnostic(Severity::error, {source, static_cast<std::uint32_t>(good.size()), 1},
                     Code::badEncoding, std::string(message));
  error.fix = "save the file as UTF-8";
  ir::fail(std::move(error));
}

std::string fromUtf16(const std::string& name, std::string_view bytes, ByteOrder order) {
  const std::size_t high = order == ByteOrder::little ? 1 : 0;
  std::vector<llvm::UTF16> units(bytes.size() / 2);
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<std::uint8_t>(bytes[2 * i + high]) << 8 |
               static_cast<std::uint8_t>(bytes[2 * i + 1 - high]);
  }
  const llvm::UTF16* next = units.data();
  const llvm::UTF16* end = next + units.size();
  if (next != end && *next == UNI_UTF16_BYTE_ORDER_MARK_NATIVE) ++next;

  std::string text(units.size() * 3, '\0');
  auto* const first = reinterpret_cast<llvm::UTF8*>(text.data());
  llvm::UTF8* out = first;
  const auto status =
      llvm::ConvertUTF16toUTF8(&next, end, &out, first + text.size(), llvm::strictConversion);
  text.resize(out - first);
  checkSize(name, text);
  if (status != llvm::conversionOK || bytes.size() % 2 != 0) {
    failAfter(name, text, "", "invalid UTF-16: only half of a character is here");
  }
  return text;
}

std::size_t validUtf8Length(std::string_view bytes) {
  const auto* const first = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  const llvm::UTF8* const end = first + bytes.size();
  const llvm::UTF8* next = first;
  // Nearly every file is ASCII throughout, which a run of fixed length shows with vector
  // instructions.
  constexpr std::ptrdiff_t run = 64;
  while (end - next >= run &&
         std::accumulate(next, next + run, llvm::UTF8{0}, std::bit_or<llvm::UTF8>()) < 0x80)
    next += run;
  llvm::isLegalUTF8String(&next, end);
  return next - first;
}

std::string fromUtf8(const std::string& name, std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  const std::size_t fault = validUtf8Length(bytes);
  if (fault == bytes.size()) return std::string(bytes);
  constexpr std::size_t shown = 200;
  const std::string_view rest = bytes.substr(fault + 1, shown);
  failAfter(name, bytes.substr(0, fault), rest.substr(0, validUtf8Length(rest)),
            fmt::format("invalid UTF-8: no character starts with byte 0x{:02X} here",
                        static_cast<std::uint8_t>(bytes[fault])));
}

}  // namespace

std::shared_ptr<const ir::Source> decode(std::string name, std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    failAfter(name, "", "", "expected UTF-8 or UTF-16, found UTF-32");
  }
  const std::optional<ByteOrder> order = utf16Order(bytes);
  if (!order) refuseBinary(name, bytes);
  checkSize(name, bytes);
  std::string text = order ? fromUtf16(name, bytes, *order) : fromUtf8(name, bytes);
  return std::make_shared<ir::Source>(std::move(name), std::move(text));
}

}  // namespace milane::grammar
