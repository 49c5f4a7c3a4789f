#include "codegen/weight_writer.h"

#include <cassert>

#include "ir/weight_file.h"

namespace milane::codegen {
namespace {

using namespace ir;

BlobRecord recordOf(const PlacedBlob& blob) {
  const DType dtype = blob.data.dtype();
  const auto typeCode = blobTypeCode(dtype);
  if (!typeCode) fail({}, Code::weightRecord, "a weight file cannot hold {}", dtype);
  const std::uint64_t byteCount = blob.data.bytes().size();
  return {.typeCode = *typeCode,
          .byteCount = byteCount,
          .dataOffset = blob.offset + sizeof(BlobRecord),
          .unusedBits = byteCount * 8 - blob.data.size() * bitWidth(dtype)};
}

}  // namespace

void writeWeights(std::span<const PlacedBlob> blobs, OutputFile& file) {
  const WeightFileHeader header{.blobCount = static_cast<std::uint32_t>(blobs.size())};
  file.write(std::as_bytes(std::span(&header, 1)));
  for (const PlacedBlob& blob : blobs) {
    assert(blob.offset >= file.size());
    file.write(std::string(blob.offset - file.size(), '\0'));
    const BlobRecord record = recordOf(blob);
    file.write(std::as_bytes(std::span(&record, 1)));
    file.write(blob.data.bytes());
  }
}

}  // namespace milane::codegen
