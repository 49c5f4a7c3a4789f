// Everything that one run of a plan needs, made once and used again and again.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/buffers.h"
#include "runtime/compile/plan.h"
#include "runtime/nan_trace.h"
#include "runtime/overflow_watch.h"
#include "runtime/step_runner.h"

namespace milane::runtime {

/// Each value has one buffer. An ANE step is bound straight to it if it is a surface of the right
/// form, so a value goes from one such step to another with no copy.
class Frame {
 public:
  /// Both must outlive it. Throws DeviceError.
  Frame(const Plan& plan, std::span<const StepRunner> runners);
  Frame(const Frame&) = delete;

  enum class AbsentStates { stay, becomeZeros };
  /// Checks all of them before it sets any.
  void setInputs(const Tensors& inputs, AbsentStates absent);
  /// If every step succeeds, each state then holds its next value. `onWarning` is Model::run's.
  void run(const WarningHandler& onWarning);
  /// Queues a run, after which each state's buffer is the one that will hold its next value. Throws
  /// Error unless the plan is one step on a direct route.
  ane::QueuedRun enqueue(const RunEvents& events);
  Tensors outputs() const;
  /// Of one of the plan's ports.
  ValueBuffer& buffer(std::string_view name) const;
  /// Moves the value of the state `name` here from `other`, which has one of the same type. Where
  /// both have it in a surface, the surfaces change places. Otherwise `beforeCopy` comes first.
  void takeState(std::string_view name, Frame& other, llvm::function_ref<void()> beforeCopy);
  /// Lets go of the last run's tensors.
  void forget();

 private:
  friend class FrameBuilder;

  struct Copy {
    ValueBuffer* from;
    ValueBuffer* to;
  };

  struct Stage {
    const StepRunner* runner;
    /// In the order of the runner's ports, or on the ANE of its program's.
    std::vector<ValueBuffer*> inputs{}, outputs{};
    /// For inputs that the ANE needs in another form than they have.
    std::vector<Copy> copies{};
    /// Those that nothing needs after it.
    std::vector<ValueBuffer*> spent{};
    /// For even runs and for odd ones.
    std::array<std::unique_ptr<ane::Retained>, 2> requests{};
    /// Null unless it runs through Core ML.
    coreml::Predictor* predictor = nullptr;
  };

  void runOnCpu(const Stage& stage, OverflowWatch& watch, NanTrace& nans,
                const WarningHandler& onWarning);
  static void runThroughCoreMl(const Stage& stage);
  void swapStates();
  void makeRequests();

  const Plan& plan_;
  std::deque<coreml::Predictor> predictors_;
  std::vector<std::unique_ptr<ValueBuffer>> buffers_;
  std::map<std::string, ValueBuffer*, std::less<>> inputs_, outputs_;
  std::vector<Stage> stages_;
  /// States whose next value has the same form, so that the two surfaces just change places.
  std::vector<std::pair<SurfaceBuffer*, SurfaceBuffer*>> swappedStates_;
  std::vector<Copy> copiedStates_;
  bool isOdd_ = false;
  /// They name surfaces that another frame has taken.
  bool hasStaleRequests_ = false;
};

}  // namespace milane::runtime
