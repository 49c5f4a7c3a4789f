// An ONNX file, and the data of its tensors.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "generated/onnx.pb.h"
#include "milane/tensor.h"
#include "support/files/mapped_file.h"
#include "support/files/sources.h"
#include "support/location.h"

namespace milane::formats {

/// Nothing for a type that no Tensor holds as ONNX does, such as string or complex.
std::optional<DType> onnxElementType(std::int64_t code);
/// Such as "float8e4m3fn".
std::string onnxTypeName(std::int64_t code);

class OnnxFile {
 public:
  /// Its weights are then in memory once. Throws Error.
  explicit OnnxFile(const std::filesystem::path& path);

  const onnx_proto::Model& model() const { return model_; }
  /// The file, and those of the external data that has been asked for.
  Sources sources() const;

  /// The elements of a tensor of `model`. Data in the file changes owner, and external data is
  /// mapped. Throws Error at `location`.
  const Tensor& load(const onnx_proto::Tensor& stored, const Location& location);

 private:
  MappedFile externalData(const onnx_proto::Tensor& stored, std::int64_t bytes,
                          const Location& location);

  std::filesystem::path path_;
  onnx_proto::Model model_;
  /// Of the main graph's initializers.
  std::map<const onnx_proto::Tensor*, MappedFile> raw_;
  std::map<std::filesystem::path, MappedFile> external_;
  std::map<const onnx_proto::Tensor*, Tensor> loaded_;
};

}  // namespace milane::formats
