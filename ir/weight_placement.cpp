#include "ir/weight_placement.h"

#include <map>
#include <tuple>

#include <llvm/Support/MathExtras.h>

#include "ir/op_def.h"
#include "ir/weight_file.h"

namespace milane::ir {
namespace {

/// As coremltools decides. Types that older systems cannot read from a weight file, such as int32,
/// go there only if the source had them there.
bool isWeight(const Tensor& tensor) {
  constexpr int64_t fewestElements = 10;
  constexpr DTypeSet weightTypes{fp16, fp32, DType::int8, DType::uint8};
  if (tensor.size() == 0 || tensor.dtype() == DType::string) return false;
  return bitWidth(tensor.dtype()) < 8 ||
         (weightTypes.contains(tensor.dtype()) && tensor.size() >= fewestElements);
}

}  // namespace

std::vector<PlacedBlob> placeWeights(Module& module) {
  for (const auto& function : module.functions) {
    function->body.walk([](Operation& op) {
      if (!op.is("const")) return;
      for (auto& [name, literal] : op.attributes) {
        if (name == "val" && literal.tensor && isWeight(*literal.tensor)) literal.blob.emplace();
      }
    });
  }

  const std::string path = fmt::format("{}{}", modelPathPrefix, weightFileName);
  std::vector<PlacedBlob> blobs;
  std::map<std::tuple<const std::byte*, int64_t, DType>, std::uint64_t> offsets;
  std::uint64_t end = sizeof(WeightFileHeader);
  forEachLiteral(module, [&](Literal& literal) {
    if (!literal.blob) return;
    if (!literal.tensor) {
      fail(literal.location, Code::weightsNotLoaded,
           "this constant is needed, but the program was read without its weights");
    }
    const Tensor& tensor = *literal.tensor;
    const auto [place, isNew] =
        offsets.try_emplace({tensor.bytes().data(), tensor.size(), tensor.dtype()}, end);
    literal.type = Type::of(tensor);
    literal.blob = {path, place->second};
    if (!isNew) return;
    blobs.push_back({end, tensor});
    end = llvm::alignTo(end + sizeof(BlobRecord) + tensor.bytes().size(), sizeof(BlobRecord));
  });
  return blobs;
}

}  // namespace milane::ir
