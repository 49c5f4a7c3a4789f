#include "tools/listing.h"

#include <algorithm>
#include <cstring>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/weights/weight_file.h"
#include "support/printable.h"

namespace milane::tools {
namespace {

using Row = std::vector<std::string>;
using ir::BlobRecord;

Row rowOf(const formats::HwxPort& port) {
  std::string letters;
  std::vector<std::uint64_t> extents;
  std::vector<std::uint64_t> strides;
  for (const formats::HwxAxis& axis : port.axes) {
    letters += llvm::toUpper(axis.letter);
    extents.push_back(axis.extent);
    strides.push_back(axis.stride);
  }
  return {port.procedure,
          port.role,
          port.name,
          port.type,
          fmt::format("{} {}", letters, extents),
          fmt::format("{}", strides),
          std::to_string(port.interleave),
          std::to_string(port.bytes)};
}

std::string tasksText(const formats::Hwx& hwx) {
  if (!hwx.tasks) return fmt::format("{} bytes, in a form that is not known", hwx.taskBytes);
  constexpr std::size_t mostShown = 8;
  const std::span shown(hwx.tasks->data(), std::min(hwx.tasks->size(), mostShown));
  return fmt::format("{} in {} bytes{}{:#x}{}", hwx.tasks->size(), hwx.taskBytes,
                     shown.empty() ? "" : ", at ", fmt::join(shown, ", "),
                     hwx.tasks->size() > mostShown ? ", ..." : "");
}

std::optional<BlobRecord> recordAt(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(BlobRecord)) return std::nullopt;
  BlobRecord record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record.magic == BlobRecord::expectedMagic ? std::optional(record) : std::nullopt;
}

Row rowOf(const BlobRecord& record, std::uint64_t offset) {
  std::string type = fmt::format("type {}", record.typeCode);
  std::string elements = "?";
  for (int number = 0; number < static_cast<int>(DType::string); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (ir::blobTypeCode(dtype) != record.typeCode) continue;
    const int width = ir::bitWidth(dtype);
    const std::uint64_t bits = record.byteCount * 8;
    // Older writers left that field as they found it in memory.
    const bool hasUnusedBits = width < 8 && record.unusedBits < 8 && bits > 0;
    type = toString(dtype);
    elements = std::to_string((bits - (hasUnusedBits ? record.unusedBits : 0)) / width);
  }
  return {std::to_string(offset), type, elements, std::to_string(record.byteCount),
          std::to_string(record.dataOffset)};
}

}  // namespace

std::string tableOf(const std::vector<Row>& rows) {
  constexpr std::size_t widestColumn = 60;  // A longer cell disturbs only its own row.
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(printable(row[i]).size(), widestColumn));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:<{}}  ", printable(row[i]), widths[i]);
    }
    text += llvm::StringRef(line).rtrim(' ').str() + '\n';
  }
  return text;
}

std::string listingOf(const formats::Hwx& hwx) {
  std::vector<Row> ports{
      {"Procedure", "Port", "Name", "Type", "Extents", "Byte strides", "Interleave", "Bytes"}};
  for (const formats::HwxPort& port : hwx.ports) ports.push_back(rowOf(port));
  return tableOf({{"Kind", "Neural Engine executable (.hwx)"},
                  {"Target", hwx.target},
                  {"Compiler", hwx.compiler.empty() ? "not named" : hwx.compiler},
                  {"Constants", fmt::format("{} bytes", hwx.constantBytes)},
                  {"Tasks", tasksText(hwx)}}) +
         '\n' + tableOf(ports);
}

std::string listingOfWeights(std::string_view bytes, const Location& location) {
  ir::WeightFileHeader header;
  if (bytes.size() < sizeof header) {
    fail(location, Code::weightFile, "the file has {} bytes, too few for a weight file's header",
         bytes.size());
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version != ir::WeightFileHeader{}.version) {
    fail(location, Code::weightFile, "a weight file has version 2, but this has {}",
         header.version);
  }

  std::vector<Row> rows{{"Offset", "Type", "Elements", "Bytes", "Data at"}};
  std::uint64_t count = 0;
  std::uint64_t dataBytes = 0;
  std::uint64_t end = sizeof header;
  // Some programs that write this format leave the count at 1, and align no record.
  for (;; ++count) {
    const std::uint64_t offset =
        recordAt(bytes, end) ? end : llvm::alignTo(end, sizeof(BlobRecord));
    const std::optional<BlobRecord> record = recordAt(bytes, offset);
    if (!record && count >= header.blobCount) break;
    const std::uint64_t after = offset + sizeof(BlobRecord);
    if (!record) {
      fail(location, Code::weightRecord, "the header counts {}, but {}",
           countOf(header.blobCount, "blob"),
           after > bytes.size() ? fmt::format("the file is cut short after {}", count)
                                : fmt::format("there is no record at offset {}", offset));
    }
    if (record->dataOffset < after) {
      fail(location, Code::weightRecord,
           "the blob at offset {} says that its data is at offset {}, but data follows its "
           "record, at {}",
           offset, record->dataOffset, after);
    }
    if (record->dataOffset > bytes.size() ||
        record->byteCount > bytes.size() - record->dataOffset) {
      fail(location, Code::weightRecord,
           "the blob at offset {} has {} bytes at offset {}, but the file is cut short at {}",
           offset, record->byteCount, record->dataOffset, bytes.size());
    }
    rows.push_back(rowOf(*record, offset));
    dataBytes += record->byteCount;
    end = record->dataOffset + record->byteCount;
  }

  std::vector<Row> summary{{"Kind", "Weight file"},
                           {"Blobs", std::to_string(count)},
                           {"Data", fmt::format("{} of {} bytes", dataBytes, bytes.size())}};
  if (count != header.blobCount) {
    summary[1][1] += fmt::format(", though the header counts {}", header.blobCount);
  }
  return tableOf(summary) + '\n' + tableOf(rows);
}

}  // namespace milane::tools
