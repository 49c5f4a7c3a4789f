// The weight-file reader. A tensor that it accepts must be the bytes that its record points to, and
// must come back the same from a saved model.
#include "fuzz/harness/target.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "ir/weights/weight_file.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::fuzz {
namespace {

using namespace ir;

constexpr int dtypeCount = static_cast<int>(DType::string) + 1;

/// An input is this, which says what the program expects of the file, and then the file.
struct Request {
  std::uint64_t offset;
  std::uint16_t dtype;
  std::uint16_t rows;
  std::int32_t columns;
};

template <class Struct>
std::string bytesOf(const Struct& fields) {
  return {reinterpret_cast<const char*>(&fields), sizeof fields};
}

/// It names the record twice, since the reader remembers what it found in each file.
std::string programFor(const Request& request) {
  return fmt::format(
      R"(program(1.3) {{ func main<ios18>() {{
    {0} a = const()[val = {0}(BLOBFILE(path = string("@model_path/w"), offset = uint64({1})))];
    {0} b = const()[val = {0}(BLOBFILE(path = string("@model_path/w"), offset = uint64({1})))];
  }} -> (a, b); }})",
      Type(static_cast<DType>(request.dtype % dtypeCount), {request.rows, request.columns}),
      request.offset);
}

Tensor weightOf(const Program& program) {
  return *program.module().function().body.outputs().begin()->value()->constant();
}

bool readWeights(std::string_view input) {
  Request request{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&request), sizeof request));
  static const test::Scratch scratch;
  scratch.write("source/w", input);
  std::optional<Program> program;
  try {
    program = parse(programFor(request), scratch / "source/model.mil");
  } catch (const Error&) {
    return false;
  }

  const Tensor weight = weightOf(*program);
  BlobRecord record;
  input.copy(reinterpret_cast<char*>(&record), sizeof record, request.offset);
  const std::string_view bytes(reinterpret_cast<const char*>(weight.bytes().data()),
                               weight.bytes().size());
  require(bytes == input.substr(record.dataOffset, record.byteCount),
          "read other bytes than the record's");
  weight.to(DType::fp64);
  save(*program, scratch / "saved");
  require(weightOf(load(scratch / "saved")) == weight, "saving changed the weight");
  return true;
}

/// A file of one blob for each type that can be stored.
std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (std::uint16_t number = 0; number < dtypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    const auto typeCode = blobTypeCode(dtype);
    if (!typeCode) continue;
    const Request request{
        .offset = sizeof(WeightFileHeader), .dtype = number, .rows = 3, .columns = 5};
    const Tensor weight = test::seededTensor(dtype, {request.rows, request.columns}, number);
    const BlobRecord record{.typeCode = *typeCode,
                            .byteCount = weight.bytes().size(),
                            .dataOffset = request.offset + sizeof(BlobRecord)};
    inputs.push_back(bytesOf(request) + bytesOf(WeightFileHeader{.blobCount = 1}) +
                     bytesOf(record));
    inputs.back().append(reinterpret_cast<const char*>(weight.bytes().data()), record.byteCount);
  }
  return inputs;
}

}  // namespace

const Target target{.seeds = seeds, .run = readWeights};

}  // namespace milane::fuzz
