// Making weights smaller. docs/compression.md is the guide.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "milane/accuracy.h"
#include "milane/chip.h"
#include "milane/export.h"
#include "milane/passes.h"
#include "milane/program.h"
#include "milane/weight_form.h"

namespace milane {

/// What `compress` did.
struct Compression {
  struct Weight {
    std::string name;
    WeightForm form = WeightForm::unchanged;
    /// The bytes include scales and palettes. An unchanged element counts as fp16.
    std::int64_t elements = 0, bytes = 0;
  };
  struct Time {
    std::string function;
    /// Estimated seconds for one run on the target.
    double before = 0, after = 0;
  };

  Chip target = Chip::m1;
  std::vector<Weight> weights{};
  /// Of the compressed program against its source, both in fp32. It lists no cures.
  std::vector<Accuracy> errors{};
  std::vector<Time> times{};
  /// There was only one set, so other inputs will have larger errors.
  bool isMeasuredOnFittedInputs = false;
};

struct CompressOptions {
  /// Under a palette of fewer bits, embeddings and the heads that are tied to them get 8.
  WeightForm form = WeightForm::automatic;
  /// Forms for the weights of an op type, such as "gather", or with a name, in which `*` stands for
  /// anything. That is the weight's own name or its op's result's. The last that matches counts.
  std::vector<std::pair<std::string, WeightForm>> overrides{};
  /// By default this machine's chip, else `m1`.
  std::optional<Chip> target{};
  /// Real inputs make the fit far better. Of several sets, up to a quarter or one are kept apart to
  /// measure on.
  std::vector<Tensors> inputs{};
  /// The error that `automatic` may give an output, as in OutputError.
  double tolerance = 0.02;
  /// Without it, errors are not measured, and `automatic` cannot be used.
  bool measures = true;
  /// For made-up inputs and the estimate. The program stays as flexible as it is.
  InputShapes shapes{};
  /// By default every function.
  std::string function{};
  /// As for `compile`. The weights of those ops stay as they are.
  std::vector<std::string> keepFp32{};
  PassOptions passes{};
  std::function<void(const Compression&)> onReport{};
  std::function<void(std::string_view)> onProgress{};
  WarningHandler onWarning{};
};

/// `optimize(program)`, with its weights compressed, each once for all functions. Throws Error.
MILANE_API Program compress(const Program& program, const CompressOptions& options = {});

}  // namespace milane
