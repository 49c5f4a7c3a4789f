#include "formats/npz/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include "ir/tensor/kernels/strided.h"
#include "ir/type.h"
#include "support/diagnostics.h"

namespace milane::formats {
namespace {

using namespace ir;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr TypeCode typeCodes[] = {
    {"b1", DType::boolean}, {"i1", DType::int8},  {"i2", DType::int16},  {"i4", DType::int32},
    {"i8", DType::int64},   {"u1", DType::uint8}, {"u2", DType::uint16}, {"u4", DType::uint32},
    {"u8", DType::uint64},  {"f2", DType::fp16},  {"f4", DType::fp32},   {"f8", DType::fp64}};

/// What numpy means by a type code that MIL has no type for.
std::string_view meaningOf(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'c': return "complex numbers";
    case 'm':
    case 'M': return "dates or times";
    case 'V': return "raw bytes";
    default: return "elements of a type that MIL lacks";
  }
}

class NpyReader {
 public:
  NpyReader(ZipMember member, const Location& file) : member_(std::move(member)), file_(file) {}

  Tensor read() {
    const std::span<std::byte> data = splitOffHeader();
    parseHeader();
    if (const auto reason = exceededLimit(*shape_)) refuse("is too large: " + *reason);
    const int64_t needed = byteSize(*dtype_, elementCount(*shape_));
    if (std::ssize(data) != needed) {
      refuse(fmt::format("has {} bytes of data, but {} takes {}", data.size(),
                         Type(*dtype_, *shape_), needed));
    }

    if (isBigEndian_) {
      const int width = bitWidth(*dtype_) / 8;
      for (auto at = data.begin(); at != data.end(); at += width) std::reverse(at, at + width);
    }
    if (dtype_ == DType::boolean) {
      for (std::byte& byte : data) byte = static_cast<std::byte>(byte != std::byte{0});
    }
    if (!*isFortranOrder_) return Tensor::view(*dtype_, *shape_, data, member_.data);
    Shape reversal = iota(rankOf(*shape_));
    std::ranges::reverse(reversal);
    return transposed(Tensor::view(*dtype_, permuted(*shape_, reversal), data, member_.data),
                      reversal);
  }

 private:
  /// Sets `header_`, and returns the bytes after it.
  std::span<std::byte> splitOffHeader() {
    std::string_view rest(reinterpret_cast<const char*>(member_.data.get()), member_.size);
    const auto take = [&](std::size_t count) {
      if (count > rest.size()) refuse("is cut short in its header");
      const std::string_view taken = rest.substr(0, count);
      rest.remove_prefix(count);
      return taken;
    };
    if (!rest.starts_with(npyMagic)) refuse("is not a numpy array");
    take(npyMagic.size());
    const int version = static_cast<unsigned char>(take(2).front());
    if (version < 1 || version > 3) {
      refuse(fmt::format("has version {} of the .npy format, not 1, 2 or 3", version));
    }
    const std::string_view sizeField = take(version == 1 ? 2 : 4);
    std::uint32_t size = 0;
    std::memcpy(&size, sizeField.data(), sizeField.size());
    header_ = take(size);
    return std::span(member_.data.get(), member_.size).last(rest.size());
  }

  /// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, in any order.
  void parseHeader() {
    expect("{");
    items("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") return parseType();
      if (key == "shape") return parseShape();
      if (key != "fortran_order") refuse(fmt::format("has the unknown header key '{}'", key));
      isFortranOrder_ = accept("True");
      if (!*isFortranOrder_) expect("False");
    });
    if (!dtype_ || !shape_ || !isFortranOrder_) {
      refuse("has a header that lacks 'descr', 'fortran_order' or 'shape'");
    }
  }

  void parseType() {
    if (accept("[")) refuseType("records with named fields");
    std::string_view code = quoted();
    isBigEndian_ = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(typeCodes, code, &TypeCode::code);
    if (found == std::end(typeCodes)) refuseType(fmt::format("{} ('{}')", meaningOf(code), code));
    dtype_ = found->dtype;
  }

  void parseShape() {
    shape_.emplace();
    expect("(");
    items(")", [&] {
      int64_t size = 0;
      header_ = header_.ltrim();
      if (header_.consumeInteger(10, size) || size < 0) refuseHeader("a size");
      accept("L");  // Python 2 marks long integers.
      shape_->push_back(size);
    });
  }

  /// Parses up to `close`, with commas between items and perhaps after the last.
  void items(llvm::StringRef close, llvm::function_ref<void()> parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view quoted() {
    const llvm::StringRef quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const llvm::StringRef text = header_.substr(0, header_.find(quote));
    header_ = header_.drop_front(text.size());
    expect(quote);
    return {text.data(), text.size()};
  }

  bool accept(llvm::StringRef token) {
    header_ = header_.ltrim();
    return header_.consume_front(token);
  }

  void expect(llvm::StringRef token) {
    if (!accept(token)) refuseHeader(fmt::format("`{}`", token.str()));
  }

  [[noreturn]] void refuseHeader(std::string_view expected) const {
    refuse(fmt::format("has a damaged header: expected {}, but found `{}`", expected,
                       header_.take_front(20).rtrim().str()));
  }

  [[noreturn]] void refuseType(std::string_view contents) const {
    refuse(fmt::format("holds {}, but only floats, integers and bools can be read", contents),
           "save plain arrays, as in numpy.savez(file, x=numpy.asarray(x, dtype=numpy.float32))");
  }

  [[noreturn]] void refuse(std::string_view problem, std::string fix = {}) const {
    Diagnostic error = makeError(file_, Code::badNpz, "'{}' {}", member_.name, problem);
    error.fix = std::move(fix);
    fail(std::move(error));
  }

  ZipMember member_;
  const Location& file_;
  llvm::StringRef header_;  // What is still to be parsed.
  std::optional<DType> dtype_;
  std::optional<Shape> shape_;
  std::optional<bool> isFortranOrder_;
  bool isBigEndian_ = false;
};

}  // namespace

Tensor readNpy(ZipMember member, const Location& file) {
  return NpyReader(std::move(member), file).read();
}

DType numpyType(DType dtype) {
  if (std::ranges::count(typeCodes, dtype, &TypeCode::dtype) > 0) return dtype;
  if (isInteger(dtype)) return isSignedInteger(dtype) ? DType::int8 : DType::uint8;
  return bitWidth(dtype) == 8 ? fp16 : fp32;
}

std::string npyHeader(const Tensor& tensor) {
  constexpr std::size_t prefixSize = 10;  // Magic, version and the size of what follows.
  constexpr std::size_t alignment = 64;
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  bitWidth(tensor.dtype()) == 8 ? '|' : '<',
                  std::ranges::find(typeCodes, tensor.dtype(), &TypeCode::dtype)->code, sizes);
  dict.resize(llvm::alignTo(prefixSize + dict.size() + 1, alignment) - prefixSize, ' ');
  dict.back() = '\n';
  const std::string versionAndSize{1, 0, static_cast<char>(dict.size()),
                                   static_cast<char>(dict.size() >> 8)};
  return std::string(npyMagic) + versionAndSize + dict;
}

}  // namespace milane::formats
