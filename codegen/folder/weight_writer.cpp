// The file is cut into stretches, and each thread computes one at a time and writes it in its
// place.
#include "codegen/folder/weight_writer.h"

#include <algorithm>
#include <vector>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/weights/weight_file.h"
#include "support/files/output_file.h"
#include "support/parallel.h"

namespace milane::codegen {
namespace {

using namespace ir;

int64_t startOfData(const PlacedBlob& blob) {
  return static_cast<int64_t>(blob.offset + sizeof(BlobRecord));
}

BlobRecord recordOf(const PlacedBlob& blob) {
  const DType dtype = blob.data.dtype();
  const auto typeCode = blobTypeCode(dtype);
  if (!typeCode) fail({}, Code::weightRecord, "a weight file cannot hold {}", dtype);
  const std::uint64_t size = byteCount(blob.data);
  return {.typeCode = *typeCode,
          .byteCount = size,
          .dataOffset = blob.offset + sizeof(BlobRecord),
          .unusedBits = size * 8 - blob.data.size() * bitWidth(dtype)};
}

/// Where each stretch starts, and where the last one ends. They part no record, and no blob but
/// between its pieces.
std::vector<int64_t> cutsFor(std::span<const PlacedBlob> blobs) {
  constexpr int64_t shortestStretch = 1 << 18;
  std::vector<int64_t> cuts{0};
  int64_t end = sizeof(WeightFileHeader);
  for (const PlacedBlob& blob : blobs) {
    end = startOfData(blob) + byteCount(blob.data);
    const int64_t piece = pieceBytes(blob.data);
    for (int64_t at = startOfData(blob); at < end; at += piece) {
      if (at - cuts.back() >= shortestStretch) cuts.push_back(at);
    }
  }
  cuts.push_back(end);
  return cuts;
}

/// Fills `stretch` with the bytes of the file from `first` on.
void fill(std::span<const PlacedBlob> blobs, int64_t first, std::span<std::byte> stretch) {
  const int64_t last = first + std::ssize(stretch);
  int64_t done = first;
  const auto put = [&](int64_t at, std::span<const std::byte> bytes) {
    std::byte* const target = stretch.data() + (at - first);
    std::fill(stretch.data() + (done - first), target, std::byte{0});
    if (bytes.data() != target) std::ranges::copy(bytes, target);
    done = at + std::ssize(bytes);
  };
  if (first == 0) {
    const WeightFileHeader header{.blobCount = static_cast<std::uint32_t>(blobs.size())};
    put(0, std::as_bytes(std::span(&header, 1)));
  }
  auto blob = std::ranges::upper_bound(blobs, first, {}, startOfData);
  if (blob != blobs.begin()) --blob;
  for (; blob != blobs.end() && startOfData(*blob) <= last; ++blob) {
    const int64_t start = startOfData(*blob);
    if (start > first) {
      const BlobRecord record = recordOf(*blob);
      put(static_cast<int64_t>(blob->offset), std::as_bytes(std::span(&record, 1)));
    }
    const int64_t from = std::max(start, first);
    const int64_t to = std::min(start + byteCount(blob->data), last);
    if (from < to)
      put(from, readBytes(blob->data, from - start, stretch.subspan(from - first, to - from)));
  }
}

}  // namespace

void writeWeights(std::span<const PlacedBlob> blobs, const std::filesystem::path& path) {
  OutputFile file(path);
  const std::vector<int64_t> cuts = cutsFor(blobs);
  parallelFor(std::ssize(cuts) - 1, [&](int64_t i) {
    // Each blob is then as well aligned in memory as in the file.
    const int64_t lead = cuts[i] % int64_t{alignof(double)};
    RawBuffer buffer(DType::uint8, {lead + cuts[i + 1] - cuts[i]}, Unfilled{});
    const std::span stretch(buffer.bytes() + lead, buffer.size() - lead);
    fill(blobs, cuts[i], stretch);
    file.writeAt(cuts[i], stretch);
  });
  file.close();
}

}  // namespace milane::codegen
