// Opening, compiling and saving.
#include "c/boundary.h"
#include "milane/read.h"
#include "models/preparation.h"
#include "target/step_bytes.h"

using namespace milane;
using namespace milane::c;

namespace {

ModelOptions modelOptionsFrom(const milane_options& from) {
  ModelOptions options{.device = chosenUpTo(Device::sim, from.device, "device"),
                       .route = chosenUpTo(Route::coreMl, from.route, "route"),
                       .function = from.function ? from.function : ""};
  if (from.target) options.target = parseChip(from.target);
  if (from.on_warning) {
    options.onWarning = [hear = from.on_warning, user = from.user](const Diagnostic& warning) {
      hear(user, warning.code.c_str(), render(warning).c_str());
    };
  }
  return options;
}

milane_options allOf(const milane_options* options) {
  const milane_options all = grown(options);
  if (all.reserved != 0) throw Misuse("the options' 'reserved' must be 0");
  return all;
}

}  // namespace

milane_status milane_open(const char* path, const milane_options* options, milane_model** model) {
  return guarded([&] {
    given(model, "model");
    const milane_options all = allOf(options);
    if (all.shape_count > 0 || all.context != 0 || all.weights != MILANE_WEIGHTS_UNCHANGED)
      throw Misuse("'shapes', 'context' and 'weights' are only for milane_compile");
    const ModelOptions chosen = modelOptionsFrom(all);
    *model = new milane_model{Model::open(given(path, "path"), chosen), chosen.onWarning};
  });
}

milane_status milane_compile(const char* path, const milane_options* options,
                             milane_model** model) {
  return guarded([&] {
    given(model, "model");
    const milane_options all = allOf(options);
    const ModelOptions chosen = modelOptionsFrom(all);
    CompileOptions compiling{.target = chosen.target,
                             .device = chosen.device,
                             .route = chosen.route,
                             .function = chosen.function,
                             .shapes = shapesFrom(all.shapes, all.shape_count),
                             .onWarning = chosen.onWarning};
    if (all.target) compiling.stepBytes = stepBytesFor(all.target);
    std::optional<CompressOptions> compressing;
    const WeightForm form = chosenUpTo(WeightForm::automatic, all.weights, "weights");
    if (form != WeightForm::unchanged) compressing = CompressOptions{.form = form};

    std::optional<Checkpoint> checkpoint;
    if (Checkpoint::isOne(given(path, "path"))) {
      checkpoint.emplace(path, CheckpointOptions{.context = all.context ? std::optional(all.context)
                                                                        : std::nullopt});
    } else if (all.context != 0) {
      throw Misuse("'context' needs a checkpoint: a folder with config.json");
    }
    const Program source =
        checkpoint ? checkpoint->program()
                   : load(path, {.onWarning = chosen.onWarning, .shapes = compiling.shapes});
    const Program prepared =
        models::prepare(source, checkpoint ? &*checkpoint : nullptr, compressing, compiling);
    *model = new milane_model{compile(prepared, compiling), chosen.onWarning};
  });
}

milane_status milane_save(const milane_model* model, const char* folder) {
  return guarded([&] { given(model, "model")->model.save(given(folder, "folder")); });
}

const char* milane_device_description(const milane_model* model) {
  return model ? model->description.c_str() : "";
}

void milane_model_free(milane_model* model) { delete model; }
