#include "ir/weights/weight_placement.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/schema/op_def.h"
#include "ir/tensor/deferred.h"
#include "ir/weights/weight_file.h"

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

/// The value of each constant, in the order of the canonical text. An inline constant counts where
/// it is used, since its place among the ops is lost in print.
void forEachConstant(Function& function, llvm::function_ref<void(Literal&)> visit) {
  const auto visitValue = [&](Operation& op) {
    for (auto& [name, literal] : op.attributes) {
      if (op.is(Op::const_) && name == "val") visit(literal);
    }
  };
  function.body.walk([&](Operation& op) {
    if (op.isInline) return;
    llvm::SmallVector<Operand*> operands(llvm::make_pointer_range(op.operands()));
    llvm::stable_sort(operands, [](const Operand* a, const Operand* b) {
      return std::tie(a->asAttribute, a->param) < std::tie(b->asAttribute, b->param);
    });
    for (const Operand* operand : operands) {
      Operation* producer = operand->value() ? operand->value()->producer() : nullptr;
      if (producer && producer->isInline) visitValue(*producer);
    }
    visitValue(op);
  });
}

}  // namespace

std::uint64_t endOfBlob(const PlacedBlob& blob) {
  return llvm::alignTo(blob.offset + sizeof(BlobRecord) + byteCount(blob.data), sizeof(BlobRecord));
}

void shareEqualWeights(Module& module, TensorPool& pool) {
  forEachLiteral(module, [&](Literal& literal) {
    if (!literal.tensor || !(literal.blob || isWeight(*literal.tensor))) return;
    literal.tensor = pool.intern(*literal.tensor).reshaped(literal.tensor->shape());
  });
}

std::vector<PlacedBlob> placeWeights(Module& module, std::string_view file) {
  const std::string path = fmt::format("{}{}", modelPathPrefix, file);
  std::vector<PlacedBlob> blobs;
  std::map<std::tuple<const void*, int64_t, DType>, std::uint64_t> offsets;
  std::uint64_t end = sizeof(WeightFileHeader);
  const auto place = [&](Literal& literal) {
    if (!literal.blob) return;
    if (!literal.tensor) {
      fail(literal.location, Code::weightsNotLoaded,
           "this constant is needed, but the program was read without its weights");
    }
    const Tensor& tensor = *literal.tensor;
    const auto [entry, isNew] =
        offsets.try_emplace({identityOf(tensor), tensor.size(), tensor.dtype()}, end);
    literal.type = Type::of(tensor);
    literal.blob = {path, entry->second};
    if (!isNew) return;
    blobs.push_back({end, tensor});
    end = endOfBlob(blobs.back());
  };
  llvm::SmallVector<Function*> inPrintedOrder;
  for (const auto& function : module.functions) inPrintedOrder.push_back(function.get());
  std::ranges::sort(inPrintedOrder, {}, &Function::name);
  for (Function* function : inPrintedOrder) {
    forEachConstant(*function, [&](Literal& literal) {
      if (literal.tensor && isWeight(*literal.tensor)) literal.blob.emplace();
      place(literal);
    });
  }
  forEachLiteral(module, place);  // Any other attribute may name a blob too.
  return blobs;
}

}  // namespace milane::ir
