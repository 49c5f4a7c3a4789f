#include "runtime/training/checkpoint.h"

#include <set>

#include <llvm/ADT/StringRef.h>

#include "ir/type.h"
#include "milane/weights.h"
#include "runtime/training/optimizers.h"
#include "support/diagnostics.h"

namespace milane::runtime {
namespace {

constexpr std::int64_t checkpointVersion = 2;
constexpr const char* checkpointVersionKey = "milane_checkpoint";

std::string checkpointEntry(std::string_view group, std::string_view parameter) {
  return fmt::format("{}.{}", group, parameter);
}

class CheckpointReader {
 public:
  explicit CheckpointReader(const std::filesystem::path& file)
      : location_(Location::inFile(file)), contents_(Weights::open(file)) {}

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(location_, Code::badCheckpoint, format, std::forward<Args>(args)...);
  }

  const std::string& text(std::string_view key) const {
    const auto found = contents_.metadata().find(key);
    if (found == contents_.metadata().end()) {
      refuse("this is not a checkpoint: its metadata has no '{}'", key);
    }
    return found->second;
  }

  std::int64_t count(std::string_view key) const {
    constexpr std::int64_t most = std::int64_t{1} << 62;  // Counting on must not overflow.
    std::int64_t number = 0;
    if (llvm::StringRef(text(key)).getAsInteger(10, number) || number < 0 || number > most) {
      refuse("'{}' must be a count, but is \"{}\"", key, text(key));
    }
    return number;
  }

  double lossScale() const {
    double scale = 0;
    if (llvm::StringRef(text("loss_scale")).getAsDouble(scale) || !isLossScale(scale)) {
      refuse("'loss_scale' must be a power of two from 2^-14 to 2^15, but is \"{}\"",
             text("loss_scale"));
    }
    return scale;
  }

  std::vector<float> floats(const std::string& name, const Shape& shape) {
    if (!contents_.contains(name)) refuse("the model needs '{}', which the checkpoint lacks", name);
    const Tensor tensor = contents_[name];
    if (const ir::Type expected(fp32, shape); ir::Type::of(tensor) != expected) {
      refuse("the model needs '{}' as {}, but the checkpoint has {}", name, expected,
             ir::Type::of(tensor));
    }
    read_.insert(name);
    return tensor.values<float>();
  }

  void requireAllRead() const {
    for (const std::string& name : contents_.names()) {
      if (!read_.contains(name)) refuse("the checkpoint has '{}', which the model lacks", name);
    }
  }

 private:
  Location location_;
  Weights contents_;
  std::set<std::string> read_;
};

}  // namespace

void saveCheckpoint(const Progress& progress, const Optimizer& optimizer,
                    const std::filesystem::path& file) {
  const std::vector<std::string_view> moments = momentNames(optimizer);
  Tensors tensors;
  for (const auto& [name, weight] : progress.weights) {
    tensors[checkpointEntry("weights", name)] = Tensor(weight.shape, weight.values);
    for (std::size_t i = 0; i < moments.size(); ++i) {
      tensors[checkpointEntry(moments[i], name)] = Tensor(weight.shape, weight.moments[i]);
    }
  }
  saveSafetensors(tensors, file,
                  {{checkpointVersionKey, std::to_string(checkpointVersion)},
                   {"optimizer", std::string(optimizerName(optimizer))},
                   {"steps", std::to_string(progress.steps)},
                   {"updates", std::to_string(progress.updates)},
                   {"steady_steps", std::to_string(progress.steadySteps)},
                   {"random_state", std::to_string(progress.randomState)},
                   {"loss_scale", fmt::format("{}", progress.lossScale)}});
}

Progress loadCheckpoint(const Progress& like, const Optimizer& optimizer,
                        const std::filesystem::path& file) {
  CheckpointReader reader(file);
  const std::int64_t version = reader.count(checkpointVersionKey);
  if (version < 1 || version > checkpointVersion) {
    reader.refuse("the checkpoint has version {}, but this release reads versions 1 to {}", version,
                  checkpointVersion);
  }
  if (reader.text("optimizer") != optimizerName(optimizer)) {
    reader.refuse("the checkpoint's optimiser is \"{}\", but this Trainer's is \"{}\"",
                  reader.text("optimizer"), optimizerName(optimizer));
  }
  Progress progress{.weights = {},
                    .steps = reader.count("steps"),
                    .updates = reader.count("updates"),
                    .steadySteps = reader.count("steady_steps"),
                    .lossScale = reader.lossScale(),
                    .randomState = version == 1 ? like.randomState : reader.count("random_state")};
  for (const auto& [name, model] : like.weights) {
    MasterWeight& weight = progress.weights[name];
    weight.shape = model.shape;
    weight.values = reader.floats(checkpointEntry("weights", name), model.shape);
    for (const std::string_view moment : momentNames(optimizer)) {
      weight.moments.push_back(reader.floats(checkpointEntry(moment, name), model.shape));
    }
  }
  reader.requireAllRead();
  return progress;
}

}  // namespace milane::runtime
