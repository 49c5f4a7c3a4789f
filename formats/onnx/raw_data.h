// The weights inside an ONNX file. They lie at any alignment, so they cannot be used where they
// are, and protobuf would take several times as long to copy each into a string.
#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "generated/onnx.pb.h"
#include "support/files/mapped_file.h"

namespace milane::formats {

/// Where the file has the data of one initializer.
struct RawData {
  const onnx_proto::Tensor* tensor;
  std::int64_t offset, size;
};

/// Parses all but the data of the main graph's initializers. False if the file is malformed.
bool parseAroundRawData(std::string_view file, onnx_proto::Model& model, std::vector<RawData>& raw);

/// Each is aligned for any type. Throws Error.
std::map<const onnx_proto::Tensor*, MappedFile> readRawData(const std::filesystem::path& file,
                                                            const std::vector<RawData>& raw);

}  // namespace milane::formats
