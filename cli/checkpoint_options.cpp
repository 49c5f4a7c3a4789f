#include "checkpoint_options.h"

namespace milane::cli {

Options CheckpointArguments::options() {
  constexpr int most = 1 << 20;
  return {
      number("--context", "N", "For a checkpoint: the tokens that its KV cache holds. Default: 512",
             1, most, context),
      number("--chunk", "N",
             "For a checkpoint: the tokens that `prefill` takes at once. Default: 64", 1, most,
             chunk),
      number("--slide", "PINNED",
             "For a checkpoint: let a full cache drop old tokens, but for so many first ones", 0,
             most, pinned),
      path("--adapter", "DIR", "For a checkpoint: a LoRA from PEFT or milane, to merge in",
           adapter),
      flag("--unmerged", "Keep the adapter beside the checkpoint's weights", isUnmerged)
          .needs("--adapter")};
}

std::optional<Checkpoint> CheckpointArguments::open(const std::string& model) const {
  if (!Checkpoint::isOne(model)) {
    if (!context && !chunk && !pinned && adapter.empty()) return std::nullopt;
    throw UsageError(
        "--context, --chunk, --slide and --adapter need a checkpoint: a folder with config.json");
  }
  Checkpoint checkpoint(model, {context, chunk.value_or(CheckpointOptions().chunk), pinned});
  if (!adapter.empty()) checkpoint.bake(Adapter::open(adapter), !isUnmerged);
  return checkpoint;
}

}  // namespace milane::cli
