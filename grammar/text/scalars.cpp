#include "grammar/text/scalars.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>

#include "ir/tensor/dtype.h"

namespace milane::grammar {
namespace {

/// The exact decimal form of any double is shorter, and exact conversion takes quadratic time.
constexpr std::size_t longestNumber = 2000;
constexpr std::uint64_t exactIntegers = std::uint64_t{1} << 53;

[[noreturn]] void failExpecting(const Input& input, Text token, std::string_view expected,
                                DType dtype) {
  fail(input.at(token), Code::badLiteral, "expected {} for {}, found {}", expected, dtype,
       quote(token));
}

/// Removes a sign, and returns whether it was a minus.
bool takeSign(Text& text) {
  const bool isNegative = text.starts_with('-');
  if (isNegative || text.starts_with('+')) text.remove_prefix(1);
  return isNegative;
}

/// `significand` times 10, or 2 if it is hexadecimal, to the power `exponent`.
struct Numeral {
  bool isHex = false;
  /// At least exactIntegers if digits were lost.
  std::uint64_t significand = 0;
  int exponent = 0;
  /// The exponent as written, before the point was moved.
  int power = 0;
};

/// Nothing if `text`, which has no sign, is malformed.
std::optional<Numeral> scanNumeral(Text text) {
  Numeral numeral;
  numeral.isHex = text.starts_with("0x") || text.starts_with("0X");
  if (numeral.isHex) text.remove_prefix(2);
  const unsigned base = numeral.isHex ? 16 : 10;
  bool hasPoint = false;
  bool hasDigit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (const unsigned digit = llvm::hexDigitValue(text[0]); digit < base) {
      hasDigit = true;
      numeral.significand = std::min(numeral.significand * base + digit, exactIntegers);
      if (hasPoint) numeral.exponent -= numeral.isHex ? 4 : 1;
    } else if (text[0] != '.' || std::exchange(hasPoint, true)) {
      break;
    }
  }
  if (!hasDigit) return std::nullopt;
  if (text.empty()) return numeral;

  if (llvm::toLower(text[0]) != (numeral.isHex ? 'p' : 'e')) return std::nullopt;
  text.remove_prefix(1);
  const bool isNegative = takeSign(text);
  if (text.empty()) return std::nullopt;
  constexpr int farOutOfRange = 20000;
  int power = 0;
  for (char digit : text) {
    if (!llvm::isDigit(digit)) return std::nullopt;
    power = std::min(power * 10 + (digit - '0'), farOutOfRange);
  }
  numeral.power = isNegative ? -power : power;
  numeral.exponent += numeral.power;
  return numeral;
}

/// Serves nearly every number, with one operation on two exact doubles.
std::optional<double> convertQuickly(const Numeral& numeral) {
  static constexpr auto powersOfTen = [] {
    std::array<double, 23> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  if (numeral.significand >= exactIntegers) return std::nullopt;
  const auto significand = static_cast<double>(numeral.significand);
  const std::size_t distance = std::abs(numeral.exponent);
  if (numeral.isHex) {
    if (distance > 900) return std::nullopt;
    return significand * std::bit_cast<double>(std::uint64_t(1023 + numeral.exponent) << 52);
  }
  if (distance >= powersOfTen.size()) return std::nullopt;
  const double scale = powersOfTen[distance];
  const bool divides = numeral.exponent < 0;
  const double value = divides ? significand / scale : significand * scale;
  // A tie between two fp32 values, or those of any narrower type, ends in 28 zero bits.
  if (std::bit_cast<std::uint64_t>(value) % (1 << 28) != 0) return value;
  const double lost =
      divides ? std::fma(value, scale, -significand) : std::fma(significand, scale, -value);
  return lost == 0 ? std::optional(value) : std::nullopt;
}

/// For a narrower type this rounds to odd, which keeps an inexact number off every tie.
double convertExactly(Text text, const Numeral& numeral, DType dtype) {
  using llvm::APFloat;
  const std::string spelling =
      fmt::format("{}{}{}", text.substr(0, text.find_first_of(numeral.isHex ? "pP" : "eE")),
                  numeral.isHex ? 'p' : 'e', numeral.power);
  const bool isFinal = dtype == DType::fp64;
  APFloat value(APFloat::IEEEdouble());
  const auto status = llvm::cantFail(value.convertFromString(
      spelling, isFinal ? APFloat::rmNearestTiesToEven : APFloat::rmTowardZero));
  const std::uint64_t odd = !isFinal && (status & APFloat::opInexact) != 0 ? 1 : 0;
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value.convertToDouble()) | odd);
}

double readMagnitude(const Input& input, Text token, Text text, DType dtype) {
  if (text.size() > longestNumber) {
    fail(input.at(token), Code::limitExceeded, "a number of {} characters is above the limit of {}",
         text.size(), longestNumber);
  }
  if (const std::optional<Numeral> numeral = scanNumeral(text)) {
    const std::optional<double> quick = convertQuickly(*numeral);
    return quick ? *quick : convertExactly(text, *numeral, dtype);
  }
  if (text == "inf") return std::numeric_limits<double>::infinity();
  if (text == "nan") return std::numeric_limits<double>::quiet_NaN();
  failExpecting(input, token, "a number", dtype);
}

}  // namespace

double readFloat(const Input& input, Text token, DType dtype) {
  Text text = token;
  const bool isNegative = takeSign(text);
  const double magnitude = readMagnitude(input, token, text, dtype);
  return isNegative ? -magnitude : magnitude;
}

std::int64_t readInteger(const Input& input, Text token, DType dtype) {
  if (dtype == DType::boolean) {
    if (token != "true" && token != "false") failExpecting(input, token, "true or false", dtype);
    return token == "true" ? 1 : 0;
  }
  Text text = token;
  const bool isNegative = takeSign(text);
  std::uint64_t magnitude = 0;
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), magnitude);
  if (stop != text.data() + text.size()) failExpecting(input, token, "a decimal integer", dtype);

  const bool isSigned = ir::isSignedInteger(dtype);
  const std::uint64_t highest = UINT64_MAX >> (64 - ir::bitWidth(dtype) + (isSigned ? 1 : 0));
  const std::uint64_t belowZero = isSigned ? highest + 1 : 0;
  if (problem != std::errc() || magnitude > (isNegative ? belowZero : highest)) {
    fail(input.at(token), Code::literalOverflow, "{} does not fit {}, which holds {} to {}",
         quote(token), dtype, static_cast<std::int64_t>(-belowZero), highest);
  }
  return static_cast<std::int64_t>(isNegative ? -magnitude : magnitude);
}

void readString(const Input& input, Text token, std::string& out) {
  if (!token.starts_with('"')) failExpecting(input, token, "text in double quotes", DType::string);
  Text rest = token.substr(1, token.size() - 2);
  if (const std::size_t zero = rest.find('\0'); zero != Text::npos) {
    fail(input.at(rest.substr(zero, 1)), Code::badLiteral, "a string cannot hold a zero byte");
  }
  for (std::size_t slash = 0; (slash = rest.find('\\')) != Text::npos;) {
    const std::size_t escape = Text("\"\\nrt").find(rest[slash + 1]);
    if (escape == Text::npos) {
      fail(input.at(rest.substr(slash, 1)), Code::badLiteral,
           R"(unknown escape; expected \", \\, \n, \r or \t)");
    }
    out.append(rest.substr(0, slash)).push_back("\"\\\n\r\t"[escape]);
    rest.remove_prefix(slash + 2);
  }
  out.append(rest);
}

}  // namespace milane::grammar
