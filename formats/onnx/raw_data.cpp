#include "formats/onnx/raw_data.h"

#include <fstream>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <llvm/Support/MathExtras.h>

#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/parallel.h"

namespace milane::formats {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

google::protobuf::io::CodedInputStream streamOf(std::string_view bytes) {
  return google::protobuf::io::CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
}

/// Merges `bytes` into `message`, but gives the contents of each field `number` to `take` instead.
bool parseAround(std::string_view bytes, google::protobuf::MessageLite& message, int number,
                 llvm::function_ref<bool(std::string_view)> take) {
  auto fields = streamOf(bytes);
  int merged = 0;
  const auto mergeUpTo = [&](int end) {
    auto part = streamOf(bytes.substr(merged, end - merged));
    return message.MergeFromCodedStream(&part) && part.ConsumedEntireMessage();
  };
  while (std::cmp_less(fields.CurrentPosition(), bytes.size())) {
    const int start = fields.CurrentPosition();
    const std::uint32_t tag = fields.ReadTag();
    if (tag != Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&fields, tag)) return false;
      continue;
    }
    int size = 0;
    if (!fields.ReadVarintSizeAsInt(&size) || !fields.Skip(size) || !mergeUpTo(start)) return false;
    merged = fields.CurrentPosition();
    if (!take(bytes.substr(merged - size, size))) return false;
  }
  return mergeUpTo(fields.CurrentPosition());
}

}  // namespace

bool parseAroundRawData(std::string_view file, onnx_proto::Model& model,
                        std::vector<RawData>& raw) {
  const auto takeInitializer = [&](std::string_view bytes) {
    onnx_proto::Tensor& tensor = *model.mutable_graph()->add_initializers();
    return parseAround(bytes, tensor, onnx_proto::Tensor::kRawFieldNumber,
                       [&](std::string_view data) {
                         raw.push_back({&tensor, data.data() - file.data(), std::ssize(data)});
                         return true;
                       });
  };
  return parseAround(
      file, model, onnx_proto::Model::kGraphFieldNumber, [&](std::string_view bytes) {
        return parseAround(bytes, *model.mutable_graph(),
                           onnx_proto::Graph::kInitializersFieldNumber, takeInitializer);
      });
}

std::map<const onnx_proto::Tensor*, MappedFile> readRawData(const std::filesystem::path& file,
                                                            const std::vector<RawData>& raw) {
  // Opening a pipe again would wait for ever.
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
    fail(Location::inFile(file), Code::unreadableFile, "an ONNX model must be a regular file");
  // One block, which can have huge pages.
  std::vector<std::int64_t> starts{0};
  for (const RawData& data : raw)
    starts.push_back(static_cast<std::int64_t>(llvm::alignTo(starts.back() + data.size, 16)));
  const std::int64_t total = starts.back();
  const auto block = std::make_shared<ir::RawBuffer>(DType::uint8, Shape{total}, ir::Unfilled{});
  parallelRanges(total, std::int64_t{4} << 20, [&](std::int64_t first, std::int64_t last) {
    std::ifstream in(file, std::ios::binary);
    for (auto i = std::ranges::upper_bound(starts, first) - starts.begin() - 1; starts[i] < last;
         ++i) {
      const std::int64_t from = std::max(first, starts[i]);
      const std::int64_t to = std::min(last, starts[i] + raw[i].size);
      if (from >= to) continue;
      in.seekg(raw[i].offset + from - starts[i]);
      if (!in.read(reinterpret_cast<char*>(block->bytes() + from), to - from))
        fail(Location::inFile(file), Code::unreadableFile, "cannot read its weights");
    }
  });
  std::map<const onnx_proto::Tensor*, MappedFile> all;
  for (std::size_t i = 0; i < raw.size(); ++i)
    all[raw[i].tensor] = {{block->bytes() + starts[i], static_cast<std::size_t>(raw[i].size)},
                          block};
  return all;
}

}  // namespace milane::formats
