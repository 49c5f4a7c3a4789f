#include "formats/onnx/onnx_file.h"

#include <algorithm>
#include <cstring>

#include <llvm/ADT/StringExtras.h>

#include "formats/onnx/raw_data.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/files/sources.h"
#include "support/limits.h"

namespace milane::formats {
namespace {

namespace fs = std::filesystem;
using namespace ir;

struct OnnxType {
  std::string_view name;
  std::optional<DType> dtype{};
};

/// By code.
constexpr OnnxType onnxTypes[] = {
    {"undefined"},
    {"float", DType::fp32},
    {"uint8", DType::uint8},
    {"int8", DType::int8},
    {"uint16", DType::uint16},
    {"int16", DType::int16},
    {"int32", DType::int32},
    {"int64", DType::int64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::fp16},
    {"double", DType::fp64},
    {"uint32", DType::uint32},
    {"uint64", DType::uint64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::uint4},
    {"int4", DType::int4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

[[noreturn]] void failTensor(const onnx_proto::Tensor& stored, const Location& location,
                             std::string_view problem, std::string fix = {}) {
  Diagnostic error =
      makeError(location, Code::badOnnx, "the tensor '{}' {}", stored.name(), problem);
  error.fix = std::move(fix);
  fail(std::move(error));
}

/// Each entry holds the bits of one element, or of one byte of narrower ones, in its low end.
template <class Entries>
Tensor fromEntries(const Entries& entries, DType dtype, const Shape& shape,
                   const onnx_proto::Tensor& stored, const Location& location) {
  const int64_t width = byteSize(dtype, 1), count = byteSize(dtype, elementCount(shape)) / width;
  if (entries.size() != count) {
    failTensor(stored, location,
               fmt::format("has shape {}, but holds {}", shapeText(shape),
                           countOf(entries.size(), "number")));
  }
  RawBuffer buffer(dtype, shape);
  for (int i = 0; i < entries.size(); ++i)
    std::memcpy(buffer.bytes() + i * width, &entries[i], width);
  return buffer.finish();
}

Tensor fromTypedField(const onnx_proto::Tensor& stored, DType dtype, const Shape& shape,
                      const Location& location) {
  const auto from = [&](const auto& entries) {
    return fromEntries(entries, dtype, shape, stored, location);
  };
  switch (dtype) {
    case DType::fp32: return from(stored.floats());
    case DType::fp64: return from(stored.doubles());
    case DType::int64: return from(stored.int64s());
    case DType::uint32:
    case DType::uint64: return from(stored.uint64s());
    default: return from(stored.int32s());
  }
}

[[noreturn]] void failNoOnnx(const fs::path& path, const MappedFile& file, bool isParsed) {
  const std::string start = llvm::StringRef(file.text()).take_front(64).ltrim().lower();
  const auto [found, fix] =
      file.isGitLfsPointer() ? std::pair("a Git LFS pointer", "fetch the file with `git lfs pull`")
      : start.starts_with("<!doctype html") || start.starts_with("<html")
          ? std::pair("a web page", "download the raw file, not the page that shows it")
      : start.starts_with("pk\3\4") || start.starts_with("\x1f\x8b")
          ? std::pair("a compressed archive", "unpack it")
      : isParsed && file.bytes.empty() ? std::pair("an empty file", "")
      : isParsed
          ? std::pair("one with no graph or no opset", "if it was cut short, copy it again")
          : std::pair("data that is cut short, is of another kind, or nests graphs over 30 deep",
                      "if it was cut short, copy it again");
  Diagnostic error = makeError(Location::inFile(path.string()), Code::badOnnx,
                               "expected an ONNX model, found {}", found);
  error.fix = fix;
  fail(std::move(error));
}

}  // namespace

std::optional<DType> onnxElementType(std::int64_t code) {
  return code >= 0 && code < std::ssize(onnxTypes) ? onnxTypes[code].dtype : std::nullopt;
}

std::string onnxTypeName(std::int64_t code) {
  return code >= 0 && code < std::ssize(onnxTypes) ? std::string(onnxTypes[code].name)
                                                   : fmt::format("type {}", code);
}

OnnxFile::OnnxFile(const fs::path& path) : path_(fs::absolute(path)) {
  const Location location = Location::inFile(path.string());
  const MappedFile file = MappedFile::open(path);
  if (file.bytes.size() > limits::textBytes) {
    fail(location, Code::limitExceeded, "the file has {} bytes, above protobuf's limit of {}",
         file.bytes.size(), limits::textBytes);
  }
  std::vector<RawData> raw;
  const bool isParsed = parseAroundRawData(file.text(), model_, raw);
  if (!isParsed || !model_.has_graph() || model_.opsets().empty()) failNoOnnx(path, file, isParsed);
  raw_ = readRawData(path, raw);
}

Sources OnnxFile::sources() const {
  Sources files{path_};
  for (const auto& [file, contents] : external_) files.push_back(file);
  return files;
}

const Tensor& OnnxFile::load(const onnx_proto::Tensor& stored, const Location& location) {
  if (const auto known = loaded_.find(&stored); known != loaded_.end()) return known->second;
  const std::optional<DType> dtype = onnxElementType(stored.element_type());
  if (!dtype) {
    fail(location, Code::unsupportedOnnx, "the tensor '{}' is {}, which MIL cannot hold",
         stored.name(), onnxTypeName(stored.element_type()));
  }
  const Shape shape(stored.sizes().begin(), stored.sizes().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    failTensor(stored, location, "has a negative size");
  if (const auto limit = exceededLimit(shape))
    fail(location, Code::limitExceeded, "the tensor '{}': {}", stored.name(), *limit);

  const int64_t bytes = byteSize(*dtype, elementCount(shape));
  Tensor tensor;
  const auto read = raw_.find(&stored);
  if (stored.place() == 1 || read != raw_.end() || stored.has_raw()) {
    MappedFile data;
    if (stored.place() == 1) {
      data = externalData(stored, bytes, location);
    } else if (read != raw_.end()) {
      data = read->second;
    } else {
      // It is part of `model_`, which is ours to change.
      const std::shared_ptr<std::string> raw(const_cast<onnx_proto::Tensor&>(stored).release_raw());
      data = {std::as_bytes(std::span(*raw)), raw};
    }
    if (std::ssize(data.bytes) != bytes) {
      failTensor(stored, location,
                 fmt::format("is {} {}, which takes {}, but it has {}",
                             onnxTypeName(stored.element_type()), shapeText(shape),
                             countOf(bytes, "byte"), data.bytes.size()));
    }
    // Any byte but 0 is true.
    tensor = *dtype == boolean ? Tensor::view(DType::uint8, shape, data.bytes, data.owner)
                               : Tensor::view(*dtype, shape, data.bytes, data.owner);
  } else {
    tensor = fromTypedField(stored, *dtype == boolean ? DType::uint8 : *dtype, shape, location);
  }
  return loaded_[&stored] = tensor.to(*dtype);
}

MappedFile OnnxFile::externalData(const onnx_proto::Tensor& stored, int64_t bytes,
                                  const Location& location) {
  std::string name;
  int64_t offset = 0;
  for (const onnx_proto::Entry& entry : stored.external()) {
    if (entry.key() == "location") name = entry.value();
    int64_t* number = entry.key() == "offset"   ? &offset
                      : entry.key() == "length" ? &bytes
                                                : nullptr;
    if (number && (!llvm::to_integer(entry.value(), *number, 10) || *number < 0))
      failTensor(stored, location, fmt::format("has the {} '{}'", entry.key(), entry.value()));
  }
  // A model that was saved on Windows has these.
  std::ranges::replace(name, '\\', '/');
  const fs::path relative = name;
  if (!staysInside(relative) || name.find(':') != std::string::npos) {
    failTensor(stored, location,
               fmt::format("has its data at '{}', which is not inside the model's folder", name));
  }
  const fs::path file = path_.parent_path() / relative;
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
    failTensor(stored, location,
               fmt::format("has its data in '{}', and there is no such file", name),
               "put that file beside the model");
  }
  auto whole = external_.find(file);
  if (whole == external_.end()) whole = external_.emplace(file, MappedFile::open(file)).first;
  const MappedFile& contents = whole->second;
  if (contents.isGitLfsPointer()) {
    failTensor(stored, location, fmt::format("has its data in '{}', a Git LFS pointer", name),
               "fetch the file with `git lfs pull`");
  }
  const int64_t size = std::ssize(contents.bytes);
  if (offset > size || bytes > size - offset) {
    failTensor(stored, location,
               fmt::format("takes {} from byte {} of '{}', which has only {}",
                           countOf(bytes, "byte"), offset, name, size),
               "if that file was cut short, copy it again");
  }
  return {contents.bytes.subspan(offset, bytes), contents.owner};
}

}  // namespace milane::formats
