// Compiling programs for the Neural Engine, and running them.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "milane/accuracy.h"
#include "milane/chip.h"
#include "milane/error.h"
#include "milane/export.h"
#include "milane/passes.h"
#include "milane/program.h"
#include "milane/tensor.h"
#include "milane/weights.h"

namespace milane {

namespace runtime {
struct ModelAccess;
}

/// Where a model runs.
enum class Device {
  automatic,  ///< The Neural Engine if this machine has one, else the CPU.
  cpu,        ///< milane's interpreter.
  ane,        ///< The Neural Engine, or else DeviceError. It never falls back.
  sim,        ///< milane's interpreter, with the Neural Engine's arithmetic.
};

/// "auto", "cpu", "ane" or "sim".
MILANE_API std::string_view toString(Device device);

/// Which of Apple's interfaces reaches the Neural Engine.
enum class Route {
  automatic,  ///< The first of the others that gives the right answer to a small program.
  client,     ///< `_ANEClient`.
  inMemory,   ///< `_ANEInMemoryModel`, which needs a writable temporary folder.
  coreMl,     ///< Public Core ML, the only one that Apple supports.
};

/// "auto", "client", "in-memory" or "coreml".
MILANE_API std::string_view toString(Route route);

/// For a Model that is opened, or made from a program.
struct ModelOptions {
  Device device = Device::automatic;
  Route route = Route::automatic;
  /// Takes only this one. By default it takes all, and stands for the model's default.
  std::string function{};
  WarningHandler onWarning{};
  /// The chip for `Device::sim`. By default a compiled folder's, else this machine's, else `m1`.
  std::optional<Chip> target{};
};

/// For `compile` and `compileForPackage`.
struct CompileOptions {
  /// By default this machine's chip, else `m1`.
  std::optional<Chip> target{};
  /// Where and how the model runs. They do not change what is compiled.
  Device device = Device::automatic;
  Route route = Route::automatic;
  /// By default every function.
  std::string function{};
  /// The other flexible inputs take the shapes that the model lists with these, else its default
  /// ones. With none, it is compiled for every set of shapes that it lists.
  InputShapes shapes{};
  /// 1, 2, 3, 4 or 8: ANE steps get `tensor_buffer` ports with so many channels side by side. No
  /// hardware recording has a factor above 1. The model's own inputs and outputs do not change.
  std::optional<int> interleave{};
  /// Lets a float input or output `[N, S, C]` or `[S, C]` become `[N, C, 1, S]`, where that saves a
  /// transpose. The model's `inputs` and `outputs` tell which did.
  bool channelsFirstIo = false;
  /// An op that would need a CPU step is an error.
  bool aneOnly = false;
  PassOptions passes{};
  WarningHandler onWarning{};

  /// Sets of real inputs to measure on. With none, `compile` makes up plausible ones.
  std::vector<Tensors> inputs{};
  /// The error that an output may have, as in OutputError. `compile` aims at a tenth of it. Beyond
  /// it, `inputs` make it fail, and made-up ones make it warn.
  double tolerance = 0.02;
  /// The names of values that are computed and read in fp32, on the CPU.
  std::vector<std::string> keepFp32{};
  /// Without it, nothing is run, and only the cures that need no data are made.
  bool measures = true;
  /// Gets what was measured, once for each function and set of shapes.
  std::function<void(const Accuracy&)> onAccuracy{};
  /// Hears what `compile` is about to do, in words for people.
  std::function<void(std::string_view)> onProgress{};
  /// `inputs` only stand for real ones, so a miss on them is a warning.
  bool areInputsMadeUp = false;

  /// An ANE step is cut where its weights would pass this. For an iPhone, give `phoneStepBytes`.
  std::int64_t stepBytes = macStepBytes;
  /// Any text, which the model and its compiled folder keep.
  Metadata metadata{};
};

/// A part of a model that runs on one device. Steps run in order, and are wired by name.
struct Step {
  /// What it was compiled for: `cpu` or `ane`.
  Device device;
  /// For an ANE step, what Apple's compiler gets where it takes no better form.
  Program program;
  /// For a CPU step that `compile` has just made, why the Neural Engine cannot run its ops.
  std::vector<Diagnostic> causes{};
};

/// A program that is ready to run. It may hold several functions, each for several sets of shapes,
/// and stands for one of those at a time. Copies share it, and several threads may run it at once.
class MILANE_API Model {
 public:
  /// On the CPU or the simulator, runs `program` as it is written. For the Neural Engine, compiles
  /// it first, but leaves flexible inputs flexible, and so the ops that depend on their sizes on
  /// the CPU.
  explicit Model(const Program& program, const ModelOptions& options = {});

  /// Opens a compiled folder, or anything that `load` reads.
  static Model open(const std::filesystem::path& path, const ModelOptions& options = {});

  /// The names of its functions.
  std::vector<std::string> functions() const;
  /// The same model, standing for `function`, with the first of its sets of shapes that agrees with
  /// `shapes`. If it has no default function, its ports and steps need this first. Throws Error.
  Model select(std::string_view function, const InputShapes& shapes = {}) const;
  /// For each set of shapes that the function was compiled for, those of its inputs.
  std::vector<InputShapes> shapes() const;
  const Metadata& metadata() const;

  /// As the source program has them, but for shapes that compiling fixed or changed. Inputs are
  /// sorted by name.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// A model that was not compiled has one, for the CPU.
  const std::vector<Step>& steps() const;
  /// Nothing if it was not compiled.
  std::optional<Chip> target() const;

  /// `ane` if its ANE steps are loaded on the Neural Engine; else `cpu` or `sim`. It is `cpu` too
  /// if Core ML was left to choose, and chose that.
  Device device() const;
  /// For people: the device, the route, and how many steps are on the CPU. It tells the test double
  /// from hardware, says where Core ML runs the ops, and names the ops that the simulator does not
  /// know exactly.
  std::string deviceDescription() const;

  /// Takes the set of shapes that `inputs` have. Returns every output, and the last value of each
  /// state. An input of another numeric type is converted if its values fit. Throws Error for bad
  /// inputs, and DeviceError.
  ///
  /// `onWarning` hears of the first op on the CPU or the simulator that turns finite operands into
  /// an fp16 infinity, and of each output that holds NaN.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning = {}) const;
  /// The same on another thread, which also calls `onWarning`. It first waits while as many runs
  /// are in flight as the device's queue holds. The future keeps the model alive, and destroying it
  /// waits for the run.
  std::future<Tensors> runAsync(Tensors inputs, WarningHandler onWarning = {}) const;

  /// Writes a compiled folder with every function, under the rules of `milane::save`. A model that
  /// was not compiled is written as the program that it is.
  void save(const std::filesystem::path& folder) const;

 private:
  struct MILANE_PRIVATE Impl;
  Model(std::shared_ptr<const Impl> impl, std::string_view function);
  /// The place of what it stands for. Throws Error if that is nothing yet.
  std::size_t selected() const;
  friend class Session;
  friend struct runtime::ModelAccess;
  friend MILANE_API Model compile(const Program& program, const CompileOptions& options);

  std::shared_ptr<const Impl> impl_;
  std::optional<std::size_t> selected_;
};

/// Optimises `program`, lowers it to fp16, lays it out for the Neural Engine and splits it into
/// steps. It keeps the answer: it runs the result on the simulator, and cures what fp16 would
/// spoil. Where the model is to run on the Neural Engine, also hands each ANE step to Apple's
/// compiler. Throws Error, or DeviceError.
MILANE_API Model compile(const Program& program, const CompileOptions& options = {});

/// Why this machine has no Neural Engine that milane can use; nothing if it has one.
MILANE_API std::optional<std::string> whyNoAne();

}  // namespace milane
