#include "codegen/text/literal_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include <llvm/ADT/SmallVector.h>

#include "ir/tensor/elements.h"

namespace milane::codegen {
namespace {

using namespace ir;

template <class Integer>
void printInteger(std::string& out, Integer value) {
  const fmt::format_int text(value);
  out.append(text.data(), text.size());
}

/// C's `%a` for a finite value, with subnormals normalised. C libraries disagree on those.
void printHexFloat(std::string& out, double value) {
  constexpr int fractionBits = 52;
  if (std::signbit(value)) out += '-';
  if (value == 0) {
    out += "0x0p+0";
    return;
  }
  int exponent = 0;
  const double significand = std::frexp(value, &exponent);  // Its magnitude is in [0.5, 1).
  --exponent;
  std::uint64_t fraction = std::bit_cast<std::uint64_t>(significand) << (64 - fractionBits);
  out += fraction != 0 ? "0x1." : "0x1";
  for (; fraction != 0; fraction <<= 4) out += "0123456789abcdef"[fraction >> 60];
  out += exponent < 0 ? "p" : "p+";
  printInteger(out, exponent);
}

void printString(std::string& out, std::string_view text) {
  out += '"';
  for (const char character : text) {
    switch (character) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default: out += character;
    }
  }
  out += '"';
}

/// Strings go by byte value and numbers by value. Keys of any other type keep their order.
bool keyPrecedes(const Literal& a, const Literal& b) {
  if (!a.tensor || !b.tensor || a.blob || b.blob) return false;
  if (a.tensor->dtype() == DType::string) return stringsOf(*a.tensor) < stringsOf(*b.tensor);
  const auto order = [](double x, double y) { return std::isnan(y) ? !std::isnan(x) : x < y; };
  return std::ranges::lexicographical_compare(Elements<double>(*a.tensor),
                                              Elements<double>(*b.tensor), order);
}

/// It has no elements, and its type alone tells its shape, for which it would need many brackets.
bool isVastAndEmpty(const Literal& literal) {
  constexpr int64_t mostPairs = 16;
  const Shape& shape = literal.type.shape;
  const auto empty = std::ranges::find(shape, 0);
  return empty != shape.end() && isStatic(shape) &&
         elementCount(Shape(shape.begin(), empty)) > mostPairs;
}

class LiteralPrinter {
 public:
  LiteralPrinter(std::string& out, Version version) : out_(out), version_(version) {}

  void typed(const Literal& literal) {
    literal.type.print(out_, version_);
    out_ += '(';
    untyped(literal);
    out_ += ')';
  }

 private:
  void untyped(const Literal& literal) {
    if (literal.blob) return blob(*literal.blob);
    if (literal.tensor && isVastAndEmpty(literal)) {
      out_ += "[]";
      return;
    }
    if (literal.tensor) return tensor(*literal.tensor);
    if (literal.type.kind() == TypeKind::dict) return dict(literal.members);
    const bool isTuple = literal.type.kind() == TypeKind::tuple;
    out_ += isTuple ? '(' : '[';
    for (const Literal& member : literal.members) {
      if (&member != literal.members.data()) out_ += ", ";
      untyped(member);
    }
    out_ += isTuple ? ')' : ']';
  }

  void blob(const BlobReference& reference) {
    out_ += "BLOBFILE(path = ";
    Type(DType::string, {}).print(out_, version_);
    out_ += '(';
    printString(out_, reference.path);
    out_ += "), offset = ";
    Type(DType::uint64, {}).print(out_, version_);
    out_ += '(';
    printInteger(out_, reference.offset);
    out_ += "))";
  }

  void dict(const std::vector<Literal>& keysAndValues) {
    llvm::SmallVector<std::size_t, 8> keys;
    for (std::size_t i = 0; i + 1 < keysAndValues.size(); i += 2) keys.push_back(i);
    std::ranges::stable_sort(keys, keyPrecedes,
                             [&](std::size_t key) -> const Literal& { return keysAndValues[key]; });
    ++openDicts_;
    out_ += '{';
    for (const std::size_t key : keys) {
      out_ += key == keys.front() ? "{" : ", {";
      untyped(keysAndValues[key]);
      out_ += ", ";
      untyped(keysAndValues[key + 1]);
      out_ += '}';
    }
    out_ += '}';
    --openDicts_;
  }

  void tensor(const Tensor& data) {
    const DType dtype = data.dtype();
    if (dtype == DType::string) {
      elements(data.shape(), stringsOf(data), [&](auto text) { printString(out_, text); });
    } else if (dtype == DType::boolean) {
      elements(data.shape(), Elements<bool>(data), [&](bool x) { out_ += x ? "true" : "false"; });
    } else if (isFloat(dtype)) {
      elements(data.shape(), Elements<double>(data), [&](double x) { real(x); });
    } else if (dtype == DType::uint64) {
      elements(data.shape(), Elements<std::uint64_t>(data), [&](auto x) { printInteger(out_, x); });
    } else {
      elements(data.shape(), Elements<int64_t>(data), [&](auto x) { printInteger(out_, x); });
    }
  }

  template <class Values, class Print>
  void elements(Ints shape, const Values& values, Print printOne) {
    const auto* next = values.data();
    nested(shape, [&] { printOne(*next++); });
  }

  /// One pair of brackets for each axis.
  template <class Print>
  void nested(Ints shape, const Print& printNext) {
    if (shape.empty()) return printNext();
    out_ += '[';
    for (int64_t i = 0; i < shape.front(); ++i) {
      if (i > 0) out_ += ", ";
      nested(shape.subspan(1), printNext);
    }
    out_ += ']';
  }

  void real(double value) {
    if (std::isnan(value)) {
      out_ += "nan";
    } else if (std::isinf(value)) {
      out_ += value < 0 ? "-inf" : "inf";
    } else if (openDicts_ > 0) {
      fmt::format_to(std::back_inserter(out_), "{:.17g}", value);
    } else {
      printHexFloat(out_, value);
    }
  }

  std::string& out_;
  Version version_;
  int openDicts_ = 0;  // Inside a dict, floats are decimal.
};

}  // namespace

void printLiteral(std::string& out, const Literal& literal, Version version) {
  LiteralPrinter(out, version).typed(literal);
}

}  // namespace milane::codegen
