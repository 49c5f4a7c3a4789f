#include "runtime/forms/procedures.h"

#include <llvm/ADT/DenseSet.h>

#include "codegen/folder/model_folder.h"
#include "codegen/folder/step_writer.h"
#include "ir/clone.h"
#include "ir/tensor/deferred.h"
#include "ir/weights/weight_file.h"
#include "ir/weights/weight_placement.h"
#include "milane/write.h"
#include "support/diagnostics.h"
#include "support/files/output_file.h"

namespace milane::runtime {
namespace {

namespace fs = std::filesystem;
using namespace ir;

struct WeightGroup {
  std::vector<std::size_t> steps;
  llvm::DenseSet<const Tensor*> weights;
  int64_t bytes = 0;
};

std::unique_ptr<Module> asProcedures(std::span<const StepSource> steps) {
  std::unique_ptr<Module> whole = clone(steps.front().program.module());
  for (const StepSource& step : steps.subspan(1))
    whole->functions.push_back(std::move(clone(step.program.module())->functions.front()));
  for (std::size_t i = 0; i < steps.size(); ++i) whole->functions[i]->name = procedureName(i);
  whole->origin = {};
  return whole;
}

/// The one file that the texts of all `steps` take their weights from, if there is one.
std::optional<fs::path> sharedWeightFile(std::span<const StepSource> steps, Module& joined) {
  const fs::path file = steps.front().folder / weightFileName;
  const auto usesIt = [&](const StepSource& step) {
    std::error_code absent;
    return !step.folder.empty() && fs::equivalent(step.folder / weightFileName, file, absent);
  };
  bool namesNoOther = true;
  const std::string name = fmt::format("{}{}", modelPathPrefix, weightFileName);
  forEachLiteral(joined, [&](Literal& literal) {
    namesNoOther &= !literal.blob || literal.blob->path == name;
  });
  return namesNoOther && llvm::all_of(steps, usesIt) ? std::optional(file) : std::nullopt;
}

}  // namespace

std::vector<std::vector<std::size_t>> groupByWeights(std::span<const StepSource> steps) {
  TensorPool pool;
  std::vector<WeightGroup> groups;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    WeightGroup own{{i}, {}};
    for (const PlacedBlob& blob : placeWeights(*clone(steps[i].program.module()))) {
      if (own.weights.insert(&pool.intern(blob.data)).second) own.bytes += byteCount(blob.data);
    }
    const auto tryToJoin = [&](WeightGroup& group) {
      int64_t added = 0;
      for (const Tensor* weight : own.weights)
        added += group.weights.contains(weight) ? 0 : byteCount(*weight);
      if (added * 2 >= own.bytes || !codegen::fitsOneProgram(group.bytes, own.bytes, added))
        return false;
      group.steps.push_back(i);
      group.weights.insert(own.weights.begin(), own.weights.end());
      group.bytes += added;
      return true;
    };
    if (llvm::none_of(groups, tryToJoin)) groups.push_back(std::move(own));
  }
  std::vector<std::vector<std::size_t>> places;
  places.reserve(groups.size());
  for (WeightGroup& group : groups) places.push_back(std::move(group.steps));
  return places;
}

std::string procedureName(std::size_t index) {
  return index == 0 ? "main" : fmt::format("procedure{}", index);
}

Program joinProcedures(std::span<const StepSource> steps) {
  std::unique_ptr<Module> whole = asProcedures(steps);
  TensorPool pool;
  if (steps.size() > 1) shareEqualWeights(*whole, pool);
  return Program(std::move(whole));
}

void stageProcedures(std::span<const StepSource> steps, const fs::path& folder) try {
  std::unique_ptr<Module> whole = asProcedures(steps);
  const std::optional<fs::path> weights = sharedWeightFile(steps, *whole);
  if (!weights) return save(joinProcedures(steps), folder);
  fs::create_directories((folder / weightFileName).parent_path());
  fs::create_symlink(fs::absolute(*weights), folder / weightFileName);
  writeNewFile(folder / codegen::modelFileName, toMil(Program(std::move(whole))));
} catch (const std::system_error& error) {
  fail(Location::inFile(folder.string()), Code::outputFailed,
       "cannot write the program here for Apple's compiler: {}", error.code().message());
}

}  // namespace milane::runtime
