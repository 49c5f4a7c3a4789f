// The readers of .safetensors files and their indexes. What they accept must survive saving.
#include <cstring>

#include "fuzz/harness/target.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/weights.h"

namespace milane::fuzz {
namespace {

constexpr std::string_view indexStart = R"({"weight_map")";

/// Most changes to a header change its length, so an input may also be a bare header, a newline and
/// the data. It gets its length here.
std::string withHeaderSize(std::string_view input) {
  const std::uint64_t size = std::min(input.find('\n'), input.size());
  std::string file(sizeof size, '\0');
  std::memcpy(file.data(), &size, sizeof size);
  return file.append(input.substr(0, size))
      .append(input.substr(std::min<std::size_t>(size + 1, input.size())));
}

std::filesystem::path placeSafetensors(std::string_view input, const test::Scratch& scratch) {
  if (input.starts_with(indexStart)) {
    scratch.write("a", withHeaderSize(R"({"x":{"dtype":"U8","shape":[],"data_offsets":[0,1]}})"
                                      "\n1"));
    scratch.write("b/c",
                  withHeaderSize(R"({"y":{"dtype":"F16","shape":[0],"data_offsets":[0,0]}})"));
    return scratch.write("in.json", input);
  }
  if (input.starts_with("{\"")) return scratch.write("in.safetensors", withHeaderSize(input));
  return scratch.write("in.safetensors", input);
}

bool readSafetensorsInput(std::string_view input) {
  static const test::Scratch scratch;
  std::optional<Weights> weights;
  Tensors tensors;
  try {
    weights = Weights::open(placeSafetensors(input, scratch));
    tensors = weights->tensors();  // A tensor of an unknown type is refused only here.
  } catch (const Error&) {
    return false;
  }
  for (const auto& [name, tensor] : tensors) tensor.to(DType::fp64);
  saveSafetensors(tensors, scratch / "out.safetensors", weights->metadata());
  const Weights saved = Weights::open(scratch / "out.safetensors");
  require(saved.tensors() == tensors, "saving changed the tensors");
  require(saved.metadata() == weights->metadata(), "saving changed the metadata");
  return true;
}

std::vector<std::string> safetensorsSeeds() {
  std::vector<std::string> inputs{
      R"({"weight_map":{"x":"a","y":"./b/c"},"metadata":{"total_size":1}})",
      R"({"__metadata__":null,"b":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]},)"
      R"("\u00e9":{"dtype":"F32","shape":[1,2],"data_offsets":[3,11]}})"
      "\n\1\2\3misalign"};
  const test::Scratch scratch;
  for (int i = 0; i < static_cast<int>(DType::string); ++i) {
    const Tensors tensors{{"a.weight", test::seededTensor(static_cast<DType>(i), {2, 3}, i)},
                          {"empty", Tensor()}};
    saveSafetensors(tensors, scratch / "seed", {{"format", "pt"}});
    std::string file = test::contentsOf(scratch / "seed");
    inputs.push_back(file);
    std::uint64_t size = 0;
    std::memcpy(&size, file.data(), sizeof size);
    inputs.push_back(file.erase(0, sizeof size).insert(size, "\n"));
  }
  return inputs;
}

}  // namespace

const Target target{.seeds = safetensorsSeeds, .run = readSafetensorsInput};

}  // namespace milane::fuzz
