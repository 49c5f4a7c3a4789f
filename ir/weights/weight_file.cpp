#include "ir/weights/weight_file.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "support/files/sources.h"

namespace milane::ir {
namespace {

namespace fs = std::filesystem;

/// Type code 1 comes first.
constexpr DType blobTypes[] = {
    DType::fp16,   DType::fp32,  DType::uint8,  DType::int8,      DType::bf16,   DType::int16,
    DType::uint16, DType::int4,  DType::uint1,  DType::uint2,     DType::uint4,  DType::uint3,
    DType::uint6,  DType::int32, DType::uint32, DType::fp8e4m3fn, DType::fp8e5m2};

template <class Struct>
std::optional<Struct> readAt(const MappedFile& file, std::uint64_t offset) {
  if (offset > file.bytes.size() || file.bytes.size() - offset < sizeof(Struct)) return {};
  Struct result;
  std::memcpy(&result, file.bytes.data() + offset, sizeof result);
  return result;
}

std::string_view relativePath(const BlobReference& blob) {
  return std::string_view(blob.path).substr(modelPathPrefix.size());
}

bool isInsideModel(const BlobReference& blob) {
  return blob.path.starts_with(modelPathPrefix) && staysInside(relativePath(blob));
}

[[noreturn]] void failNoRecord(const MappedFile& file, const Literal& literal) {
  const std::uint64_t offset = literal.blob->offset;
  Diagnostic error =
      makeError(literal.location, Code::weightRecord, "{} has no blob record at offset {}",
                relativePath(*literal.blob), offset);
  const std::uint64_t before = offset - sizeof(BlobRecord);
  const auto record = readAt<BlobRecord>(file, before);
  if (record && record->magic == BlobRecord::expectedMagic && record->dataOffset == offset) {
    error.fix = fmt::format("{} is where the data starts; write the offset of its record, {}",
                            offset, before);
  } else if (offset < sizeof(WeightFileHeader)) {
    error.fix = "the first record is at offset 64, after the file's header";
  } else if (!readAt<BlobRecord>(file, offset)) {
    error.message += fmt::format(": the file has only {} bytes", file.bytes.size());
    error.fix = "if the file was cut short, copy it again";
  }
  fail(std::move(error));
}

/// Throws Error at `literal`, the first one to name the file.
MappedFile openWeights(const fs::path& path, const Literal& literal) {
  const auto refuse = [&](std::string_view problem, std::string fix) {
    Diagnostic error =
        makeError(literal.location, Code::weightFile, "weight file {} {}", path.string(), problem);
    error.fix = std::move(fix);
    fail(std::move(error));
  };
  std::error_code error;
  if (!fs::is_regular_file(path, error) && !error) refuse("is not a regular file", "");
  const MappedFile file = MappedFile::open(path, error);
  if (error) {
    refuse("cannot be read: " + error.message(),
           "to check the text alone, use `milane check --no-weights`");
  }
  if (file.isGitLfsPointer()) {
    refuse("is a Git LFS pointer, not the weights", "fetch them with `git lfs pull`");
  }
  const auto header = readAt<WeightFileHeader>(file, 0);
  if (!header) refuse(fmt::format("has {} bytes, too few for its header", file.bytes.size()), "");
  if (header->version != WeightFileHeader{}.version) {
    refuse(
        fmt::format("has version {}, not 2", header->version),
        "it must start with 64 bytes: the number of blobs and the version, as uint32, then zeros");
  }
  return file;
}

}  // namespace

std::optional<std::uint32_t> blobTypeCode(DType dtype) {
  const auto* found = std::ranges::find(blobTypes, dtype);
  if (found == std::end(blobTypes)) return std::nullopt;
  return found - blobTypes + 1;
}

Tensor readBlob(const MappedFile& file, const Literal& literal) {
  const Type& type = literal.type;
  const std::uint64_t offset = literal.blob->offset;
  const auto record = readAt<BlobRecord>(file, offset);
  if (!record || record->magic != BlobRecord::expectedMagic) failNoRecord(file, literal);
  const auto refuse = [&](const std::string& problem) {
    fail(literal.location, Code::weightRecord, "the blob at offset {} of {} {}", offset,
         relativePath(*literal.blob), problem);
  };

  if (record->typeCode != blobTypeCode(type.dtype)) {
    const bool isKnown = record->typeCode >= 1 && record->typeCode <= std::size(blobTypes);
    refuse(isKnown ? fmt::format("holds {}, not {}", blobTypes[record->typeCode - 1], type.dtype)
                   : fmt::format("has the unknown type code {}", record->typeCode));
  }
  if (!isStatic(type.shape)) refuse(fmt::format("cannot be a {}: its sizes must be known", type));
  const auto needed = static_cast<std::uint64_t>(byteSize(type.dtype, elementCount(type.shape)));
  if (record->byteCount != needed) {
    refuse(fmt::format("has {} bytes, but {} takes {}", record->byteCount, type, needed));
  }
  if (record->dataOffset < offset + sizeof(BlobRecord)) {
    refuse(fmt::format("says that its data is at offset {}, but data follows its record, at {}",
                       record->dataOffset, offset + sizeof(BlobRecord)));
  }
  if (record->dataOffset > file.bytes.size() || file.bytes.size() - record->dataOffset < needed) {
    refuse(fmt::format("has {} bytes at offset {}, but the file is cut short at {}", needed,
                       record->dataOffset, file.bytes.size()));
  }
  return Tensor::view(type.dtype, type.shape, file.bytes.subspan(record->dataOffset, needed),
                      file.owner);
}

Sources weightFilesOf(Module& module, const fs::path& folder) {
  std::set<std::string_view> names;
  forEachLiteral(module, [&](Literal& literal) {
    if (literal.blob && literal.blob->path.starts_with(modelPathPrefix))
      names.insert(relativePath(*literal.blob));
  });
  Sources files;
  for (const std::string_view name : names) files.push_back(folder / name);
  return files;
}

void checkWeightPaths(Module& module, Diagnostics& diagnostics) {
  std::set<std::string_view> seen;
  forEachLiteral(module, [&](Literal& literal) {
    if (!literal.blob || !seen.insert(literal.blob->path).second) return;
    if (isInsideModel(*literal.blob)) return;
    diagnostics
        .error(literal.location, Code::weightPath,
               "weight path \"{}\" is outside the model's folder", literal.blob->path)
        .fix = "write a path such as \"@model_path/weights/weight.bin\", without \"..\"";
  });
}

void attachWeights(Module& module, const fs::path& folder, Diagnostics& diagnostics) {
  checkWeightPaths(module, diagnostics);
  // A file that is unreadable or cut short is one mistake, however many literals name it.
  struct Opened {
    std::optional<MappedFile> file;
    bool isCutShort = false;
  };
  std::map<std::string_view, Opened> files;
  forEachLiteral(module, [&](Literal& literal) {
    if (!literal.blob || !isInsideModel(*literal.blob)) return;
    const auto [entry, isNew] = files.try_emplace(literal.blob->path);
    Opened& opened = entry->second;
    try {
      if (isNew) opened.file = openWeights(folder / relativePath(*literal.blob), literal);
      if (opened.file) literal.tensor = readBlob(*opened.file, literal);
    } catch (const Error& error) {
      const auto record =
          opened.file ? readAt<BlobRecord>(*opened.file, literal.blob->offset) : std::nullopt;
      const bool isPastEnd =
          !record || (record->magic == BlobRecord::expectedMagic &&
                      record->dataOffset + record->byteCount > opened.file->bytes.size());
      if (!isPastEnd || !std::exchange(opened.isCutShort, true)) diagnostics.add(error);
    }
  });
}

}  // namespace milane::ir
