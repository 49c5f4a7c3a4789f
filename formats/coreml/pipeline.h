// A pipeline of models, seen as one program with a function for each stage that is an ML Program.
#pragma once

#include <string>
#include <vector>

#include "formats/coreml/model_file.h"
#include "support/location.h"

namespace milane::formats {

struct Stage {
  /// As in a compiled pipeline: `model0`, or `model0_1` if pipelines nest.
  std::string name;
  proto::Model* model;
};

/// In the order in which they run.
std::vector<Stage> stagesOf(proto::Model& pipeline);

/// The result has no program if no stage is one. Throws Error at `file`.
ModelFile flattenPipeline(proto::Model pipeline, const Location& file);

/// Puts each function of `flat` into its stage of `pipeline`. The other stages do not change. A
/// pipeline's specification rises to that of its latest stage.
void refillPipeline(proto::Model& pipeline, const proto::Model& flat);

}  // namespace milane::formats
