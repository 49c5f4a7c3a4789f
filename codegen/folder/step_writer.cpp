// Apple's daemon takes a folder with one weight file, so an ANE step shares all of a file or none
// of it. A CPU step names each weight wherever it lies.
#include "codegen/folder/step_writer.h"

#include <map>

#include <llvm/ADT/DenseMap.h>

#include "codegen/folder/model_folder.h"
#include "codegen/folder/weight_writer.h"
#include "codegen/text/printer.h"
#include "ir/clone.h"
#include "ir/tensor/deferred.h"
#include "ir/weights/weight_file.h"
#include "milane/chip.h"
#include "support/files/output_file.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using namespace ir;

/// A link costs about as much as a smaller weight.
constexpr int64_t fewestSharedBytes = 2048;

struct WeightFile {
  /// The folder of the step that has it.
  fs::path home;
  std::vector<PlacedBlob> blobs{};
  /// By the address of a tensor in the pool.
  llvm::DenseMap<const Tensor*, std::uint64_t> offsets{};
  std::uint64_t end = sizeof(WeightFileHeader);
};

class StepWriter {
 public:
  explicit StepWriter(fs::path folder) : folder_(std::move(folder)) {}

  void add(const ManifestStep& step) {
    const std::unique_ptr<Module> module = clone(*step.module);
    std::vector<const Tensor*> weights;
    llvm::DenseMap<std::uint64_t, std::size_t> indexAt;
    for (const auto& [offset, data] : placeWeights(*module)) {
      indexAt[offset] = weights.size();
      weights.push_back(&pool_.intern(data));
    }
    const std::size_t main = step.onAne ? fileToJoin(weights) : files_.size();
    if (main == files_.size()) files_.push_back({step.path});

    std::map<std::size_t, std::string> names;
    std::vector<BlobReference> references;
    for (const Tensor* weight : weights) {
      const auto holder = holders_.find(weight);
      const std::size_t file = !step.onAne && holder != holders_.end() ? holder->second : main;
      names[file] = file == main ? std::string(weightFileName)
                                 : fmt::format("weights/{}.bin", files_[file].home.string());
      references.push_back({std::string(modelPathPrefix) + names[file], place(weight, file)});
    }
    forEachLiteral(*module, [&](Literal& literal) {
      if (literal.blob) literal.blob = references[indexAt.lookup(literal.blob->offset)];
    });
    fs::create_directories(names.empty() ? folder_ / step.path
                                         : (folder_ / step.path / weightFileName).parent_path());
    writeNewFile(folder_ / step.path / modelFileName, print(*module));
    for (const auto& [file, name] : names) {
      if (files_[file].home == step.path) continue;
      fs::create_symlink("../.." / files_[file].home / weightFileName, folder_ / step.path / name);
    }
  }

  void finish() const {
    for (const WeightFile& file : files_) {
      if (!file.blobs.empty()) writeWeights(file.blobs, folder_ / file.home / weightFileName);
    }
  }

 private:
  /// The file that has the most of `weights`, unless that is little, or it would outgrow a program.
  std::size_t fileToJoin(const std::vector<const Tensor*>& weights) const {
    std::map<std::size_t, int64_t> shared;
    int64_t total = 0;
    for (const Tensor* weight : weights) {
      total += byteCount(*weight);
      if (const auto holder = holders_.find(weight); holder != holders_.end())
        shared[holder->second] += byteCount(*weight);
    }
    const auto best =
        std::ranges::max_element(shared, {}, [](const auto& each) { return each.second; });
    if (best == shared.end() || best->second < total / 64) return files_.size();
    const auto size = static_cast<int64_t>(files_[best->first].end);
    return fitsOneProgram(size, total, total - best->second) ? best->first : files_.size();
  }

  std::uint64_t place(const Tensor* weight, std::size_t index) {
    WeightFile& file = files_[index];
    const auto [offset, isNew] = file.offsets.try_emplace(weight, file.end);
    if (!isNew) return offset->second;
    file.blobs.push_back({file.end, *weight});
    file.end = endOfBlob(file.blobs.back());
    if (byteCount(*weight) >= fewestSharedBytes) holders_.try_emplace(weight, index);
    return offset->second;
  }

  fs::path folder_;
  TensorPool pool_;
  std::vector<WeightFile> files_;
  /// The first file that has each weight.
  llvm::DenseMap<const Tensor*, std::size_t> holders_;
};

}  // namespace

bool fitsOneProgram(int64_t first, int64_t second, int64_t added) {
  const int64_t larger = std::max(first, second);
  return first + added <= std::max<int64_t>(phoneStepBytes, larger + larger / 50);
}

void writeSteps(std::span<const ManifestStep> steps, const fs::path& folder) {
  StepWriter writer(folder);
  for (const bool onAne : {true, false}) {
    for (const ManifestStep& step : steps) {
      if (step.onAne == onAne) writer.add(step);
    }
  }
  writer.finish();
}

}  // namespace milane::codegen
