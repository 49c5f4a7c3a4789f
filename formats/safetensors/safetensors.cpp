#include "formats/safetensors/safetensors.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include <llvm/Support/ConvertUTF.h>
#include <nlohmann/json.hpp>

#include "ir/type.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"
#include "support/files/mapped_file.h"
#include "support/files/sources.h"
#include "support/json.h"

namespace milane::formats {
namespace {

namespace fs = std::filesystem;
using namespace ir;

constexpr std::string_view metadataKey = "__metadata__";
/// The format's own limit.
constexpr std::uint64_t largestSafetensorsHeader = 100'000'000;

using SafetensorsType = std::pair<std::string_view, DType>;
constexpr SafetensorsType safetensorsTypes[] = {
    {"BOOL", DType::boolean},      {"I8", DType::int8},         {"I16", DType::int16},
    {"I32", DType::int32},         {"I64", DType::int64},       {"U8", DType::uint8},
    {"U16", DType::uint16},        {"U32", DType::uint32},      {"U64", DType::uint64},
    {"F8_E4M3", DType::fp8e4m3fn}, {"F8_E5M2", DType::fp8e5m2}, {"BF16", DType::bf16},
    {"F16", DType::fp16},          {"F32", DType::fp32},        {"F64", DType::fp64}};

[[noreturn]] void refuseSafetensors(const fs::path& file, std::string message,
                                    std::string fix = {}) {
  Diagnostic error = makeDiagnostic(Severity::error, Location::inFile(file.string()),
                                    Code::badSafetensors, std::move(message));
  error.fix = std::move(fix);
  fail(std::move(error));
}

MappedFile openFetched(const fs::path& file) {
  MappedFile contents = MappedFile::open(file);
  if (contents.isGitLfsPointer()) {
    refuseSafetensors(file, "this is a Git LFS pointer, not the file itself",
                      "fetch it with `git lfs pull`");
  }
  return contents;
}

class SafetensorsReader {
 public:
  explicit SafetensorsReader(fs::path file) : file_(std::move(file)), all_(openFetched(file_)) {}

  StoredTensors read() {
    const std::string_view header = splitOffHeader();
    StoredTensors result;
    try {
      const JsonNode root = JsonNode::parse(header);
      for (const std::string& name : root.keys()) {
        const JsonNode entry = root[name];
        if (name != metadataKey) {
          result.byName.emplace(name, readEntry(name, entry));
        } else if (!entry.isNull()) {
          for (const std::string& key : entry.keys()) result.metadata[key] = entry[key].string();
        }
      }
    } catch (const JsonError& error) {
      refuseSafetensors(file_, fmt::format("in its header, {}", error.what()));
    }
    checkCoverage(result);
    return result;
  }

 private:
  static constexpr const char* downloadAgain = "if a download was cut short, fetch the file again";

  /// Sets `data_`.
  std::string_view splitOffHeader() {
    std::uint64_t size = 0;
    const std::string_view text = all_.text();
    if (text.size() < sizeof size) {
      refuseSafetensors(file_, fmt::format("it has {}, too few for a .safetensors file",
                                           countOf(std::ssize(text), "byte")));
    }
    std::memcpy(&size, text.data(), sizeof size);
    const std::string_view rest = text.substr(sizeof size);
    if (size > largestSafetensorsHeader) refuseOtherFormat(size);
    if (size > rest.size()) {
      refuseSafetensors(
          file_, fmt::format("its header takes {} bytes, but only {} follow", size, rest.size()),
          downloadAgain);
    }
    data_ = all_.bytes.subspan(sizeof size + size);
    return rest.substr(0, size);
  }

  [[noreturn]] void refuseOtherFormat(std::uint64_t size) const {
    if (all_.text().starts_with("PK\3\4")) {
      refuseSafetensors(file_, "this is a zip archive, not a .safetensors file",
                        "convert a PyTorch checkpoint with safetensors.torch.save_file; the name "
                        "of a numpy archive must end with .npz");
    }
    refuseSafetensors(file_, fmt::format("this is not a .safetensors file: its header would take "
                                         "{} bytes, and the limit is {}",
                                         size, largestSafetensorsHeader));
  }

  static Shape readSizes(const JsonNode& list) {
    Shape sizes;
    for (const JsonNode& item : list.items()) {
      sizes.push_back(item.integer());
      if (sizes.back() < 0) item.mustBe("0 or more");
    }
    return sizes;
  }

  StoredTensor readEntry(std::string_view name, const JsonNode& entry) const {
    const std::string spelling = entry["dtype"].string();
    const auto* type = std::ranges::find(safetensorsTypes, spelling, &SafetensorsType::first);
    const bool isKnown = type != std::end(safetensorsTypes);
    Shape shape = readSizes(entry["shape"]);
    if (const auto reason = exceededLimit(shape)) {
      refuseSafetensors(file_, fmt::format("'{}' is too large: {}", name, *reason));
    }
    const Shape offsets = readSizes(entry["data_offsets"]);
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      entry["data_offsets"].mustBe("a start and an end, in that order");
    }
    const int64_t needed =
        isKnown ? byteSize(type->second, elementCount(shape)) : offsets[1] - offsets[0];
    if (offsets[1] - offsets[0] != needed) {
      refuseSafetensors(file_,
                        fmt::format("'{}' has {} bytes of data, but {} takes {}", name,
                                    offsets[1] - offsets[0], Type(type->second, shape), needed));
    }
    if (offsets[1] > std::ssize(data_)) {
      refuseSafetensors(file_,
                        fmt::format("'{}' ends at byte {} of the data, but there are only {}", name,
                                    offsets[1], data_.size()),
                        downloadAgain);
    }
    const auto bytes = data_.subspan(offsets[0], needed);
    if (isKnown) return {type->second, std::move(shape), bytes, all_.owner};
    return {{},
            {},
            bytes,
            {},
            makeError(Location::inFile(file_.string()), Code::badSafetensors,
                      "'{}' has the type '{}', which MIL lacks", name, spelling)};
  }

  /// Each byte of the data must belong to exactly one tensor.
  void checkCoverage(const StoredTensors& tensors) const {
    std::vector<std::tuple<int64_t, int64_t, std::string_view>> extents;
    for (const auto& [name, tensor] : tensors.byName) {
      if (tensor.bytes.empty()) continue;
      extents.emplace_back(tensor.bytes.data() - data_.data(), std::ssize(tensor.bytes), name);
    }
    std::ranges::sort(extents);
    extents.emplace_back(std::ssize(data_), 0, "");
    int64_t covered = 0;
    std::string_view previous;
    for (const auto& [start, size, name] : extents) {
      if (start < covered) {
        refuseSafetensors(file_, fmt::format("'{}' and '{}' overlap, from byte {} of the data",
                                             previous, name, start));
      }
      if (start > covered) {
        refuseSafetensors(
            file_, fmt::format("bytes {} to {} of the data belong to no tensor", covered, start));
      }
      covered = start + size;
      previous = name;
    }
  }

  fs::path file_;
  MappedFile all_;
  std::span<const std::byte> data_;
};

/// For each shard, the names of its tensors.
std::map<std::string, std::vector<std::string>> readShardIndex(const fs::path& index) {
  const MappedFile contents = openFetched(index);
  std::map<std::string, std::vector<std::string>> shards;
  try {
    const JsonNode map = JsonNode::parse(contents.text())["weight_map"];
    for (const std::string& name : map.keys()) {
      const std::string shard = map[name].string();
      if (!staysInside(shard)) map[name].mustBe("a path inside the index's folder");
      shards[shard].push_back(name);
    }
  } catch (const JsonError& error) {
    refuseSafetensors(index, error.what());
  }
  return shards;
}

/// Throws Error unless `text` is UTF-8, as JSON must be.
std::string headerString(std::string_view text, const fs::path& file) {
  const auto* start = reinterpret_cast<const llvm::UTF8*>(text.data());
  if (!llvm::isLegalUTF8String(&start, start + text.size())) {
    refuseSafetensors(file, fmt::format("'{}' cannot be saved: names and metadata must be UTF-8",
                                        text.substr(0, 100)));
  }
  return std::string(text);
}

DType safetensorsTypeFor(DType dtype) {
  if (!isInteger(dtype) || bitWidth(dtype) >= 8) return dtype;
  return isSignedInteger(dtype) ? DType::int8 : DType::uint8;
}

using SavedTensors = std::vector<const Tensors::value_type*>;

/// Padded to a multiple of 8 bytes.
std::string safetensorsHeader(const SavedTensors& tensors, const Metadata& metadata,
                              const fs::path& file) {
  auto entries = nlohmann::json::object();
  for (const auto& [key, text] : metadata) {
    entries[metadataKey][headerString(key, file)] = headerString(text, file);
  }
  int64_t end = 0;
  for (const auto* named : tensors) {
    const auto& [name, tensor] = *named;
    if (name == metadataKey) {
      refuseSafetensors(file,
                        fmt::format("'{}' cannot name a tensor: the format reserves it", name));
    }
    const DType dtype = safetensorsTypeFor(tensor.dtype());
    const auto* type = std::ranges::find(safetensorsTypes, dtype, &SafetensorsType::second);
    if (type == std::end(safetensorsTypes)) {
      refuseSafetensors(
          file, fmt::format("'{}' holds strings, but only floats, integers and bools can be saved",
                            name));
    }
    const int64_t start = end;
    end += byteSize(dtype, tensor.size());
    entries[headerString(name, file)] = {
        {"dtype", type->first}, {"shape", tensor.shape()}, {"data_offsets", {start, end}}};
  }
  std::string header = entries.dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  if (header.size() > largestSafetensorsHeader) {
    refuseSafetensors(file, fmt::format("its header would take {} bytes, and the limit is {}",
                                        header.size(), largestSafetensorsHeader));
  }
  return header;
}

}  // namespace

Tensor StoredTensor::load() const {
  if (refusal) fail(*refusal);
  const auto isOddBool = [](std::byte byte) { return byte > std::byte{1}; };
  if (dtype == DType::boolean && std::ranges::any_of(bytes, isOddBool)) {
    return Tensor::view(DType::uint8, shape, bytes, owner).to(dtype);
  }
  return Tensor::view(dtype, shape, bytes, owner);
}

StoredTensors readSafetensors(const fs::path& file) { return SafetensorsReader(file).read(); }

StoredTensors readShardedSafetensors(const fs::path& index) {
  StoredTensors all;
  for (const auto& [shard, names] : readShardIndex(index)) {
    const fs::path file = index.parent_path() / shard;
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) {
      refuseSafetensors(index, fmt::format("its shard '{}' is missing, or is not a file", shard),
                        "fetch every file that the index names into its folder");
    }
    StoredTensors part = readSafetensors(file);
    all.metadata.merge(part.metadata);
    for (const std::string& name : names) {
      auto tensor = part.byName.extract(name);
      if (!tensor) {
        refuseSafetensors(
            index, fmt::format("it puts '{}' in '{}', which has no such tensor", name, shard));
      }
      all.byName.insert(std::move(tensor));
    }
  }
  return all;
}

}  // namespace milane::formats

void milane::saveSafetensors(const Tensors& tensors, const std::filesystem::path& file,
                             const Metadata& metadata) {
  // With the widest elements first, every tensor is aligned, and the format allows no padding.
  formats::SavedTensors order;
  order.reserve(tensors.size());
  for (const auto& named : tensors) order.push_back(&named);
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto* named) { return ir::bitWidth(named->second.dtype()); });
  const std::string header = formats::safetensorsHeader(order, metadata, file);
  const std::uint64_t size = header.size();
  const auto write = [&](OutputFile& output) {
    output.write(std::as_bytes(std::span(&size, 1)));
    output.write(header);
    for (const auto* named : order) {
      const Tensor& tensor = named->second;
      output.write(tensor.to(formats::safetensorsTypeFor(tensor.dtype())).bytes());
    }
  };
  replaceFile(file, write, Durability::onDisk);
}
