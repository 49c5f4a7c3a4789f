#include "runtime/ane/device_program.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <tuple>
#include <vector>

#include "codegen/folder/model_folder.h"
#include "runtime/ane/compiler_care.h"
#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

using namespace std::chrono_literals;

/// Before the second attempt to load, the third and the fourth.
constexpr std::chrono::milliseconds pauses[] = {100ms, 200ms, 400ms};

/// Other threads may keep loading, so the evictions for one program need a bound.
constexpr int mostEvictions = 1024;

/// Repeats `call` while it fails in a way that may pass. `makeRoom` returns whether it did.
Failure retrying(llvm::function_ref<Failure()> call, llvm::function_ref<bool()> makeRoom) {
  std::size_t paused = 0;
  int evictions = 0;
  for (;;) {
    Failure failure = call();
    if (!failure) return failure;
    if (failure->needsRoom() && evictions++ < mostEvictions && makeRoom()) continue;
    // The list of errors is incomplete, so one that we do not know gets a second attempt.
    const bool isUnknown = failure->kind() == AppleError::Kind::unknown;
    if (paused >= (failure->isTransient() ? std::size(pauses) : isUnknown ? 1 : 0)) return failure;
    std::this_thread::sleep_for(pauses[paused++]);
  }
}

}  // namespace

/// The programs that this process has on the device.
///
/// A program that is loading holds its own mutex and takes this one. An evictor holds this one and
/// polls a resident's, which is soon free, because a resident is never loading.
class DeviceProgram::Residents {
 public:
  /// Never destroyed, since a static Model may go later.
  static Residents& get() {
    static Residents& residents = *new Residents;
    return residents;
  }

  std::uint64_t tick() { return clock_.fetch_add(1, std::memory_order_relaxed) + 1; }

  void add(const DeviceProgram& program) {
    const std::lock_guard lock(mutex_);
    programs_.push_back(&program);
  }

  void remove(const DeviceProgram& program) {
    const std::lock_guard lock(mutex_);
    std::erase(programs_, &program);
  }

  /// Unloads the least recently run idle program. If all are running, waits for the calls that one
  /// of them has in flight. False if there is none but those with queued runs.
  bool evictOne() {
    std::unique_lock lock(mutex_);
    const auto oldest = std::ranges::min_element(programs_, {}, [](const DeviceProgram* program) {
      return std::tuple(program->queued_ > 0, program->pins_ > 0,
                        program->lastUse_.load(std::memory_order_relaxed));
    });
    if (oldest == programs_.end()) return false;
    const DeviceProgram& victim = **oldest;
    std::unique_lock noNewPins(victim.mutex_, std::defer_lock);
    while (!noNewPins.try_lock()) std::this_thread::yield();
    if (victim.queued_ > 0) return false;
    programs_.erase(oldest);
    lock.unlock();
    while (victim.pins_ > 0) std::this_thread::sleep_for(100us);
    victim.model_.reset();
    return true;
  }

 private:
  std::mutex mutex_;
  std::vector<const DeviceProgram*> programs_;
  std::atomic<std::uint64_t> clock_ = 0;
};

/// Keeps a program on the device, and first loads it if it is not there.
class DeviceProgram::Pin {
 public:
  explicit Pin(const DeviceProgram& program) : program_(program) {
    const std::lock_guard lock(program.mutex_);
    if (!program.model_) program.bringOnDevice();
    program.lastUse_.store(Residents::get().tick(), std::memory_order_relaxed);
    ++program.pins_;
  }
  Pin(const Pin&) = delete;
  ~Pin() { --program_.pins_; }

  const TimedModel* operator->() const { return program_.model_.get(); }

 private:
  const DeviceProgram& program_;
};

DeviceProgram::QueuePlace::QueuePlace(const DeviceProgram& program) : program_(program) {
  if (++program.queued_ <= program.queueDepth_) return;
  --program.queued_;
  Diagnostic error = makeError(program.location_, Code::deviceFailed,
                               "the Neural Engine's queue is full: it holds {} runs of a program",
                               program.queueDepth_);
  error.fix = "call Session::finish before queueing more";
  throw DeviceError({std::move(error)});
}

DeviceProgram::DeviceProgram(const std::filesystem::path& folder, Route route, Fallback fallback)
    : location_(Location::inFile((folder / codegen::modelFileName).string())),
      route_(route),
      entry_(folder, route_) {
  if (entry_.isNew()) trimCacheAfterAdding(entry_);
  if (fallback == Fallback::exists && entry_.wasRefused()) {
    throw CompilerRefusal({makeError(location_, Code::deviceFailed,
                                     "Apple's compiler has refused this program before")});
  }
  try {
    const int depth = Pin(*this)->queueDepth().value_or(0);
    queueDepth_ = depth > 0 ? depth : usualQueueDepth;
  } catch (const CompilerRefusal&) {
    if (fallback == Fallback::exists) entry_.noteRefusal();
    throw;
  } catch (...) {
    leaveDevice();
    throw;
  }
}

DeviceProgram::~DeviceProgram() { leaveDevice(); }

const ReportedProcedure& DeviceProgram::procedure(std::string_view function) const {
  if (procedures_.size() == 1) return procedures_.front();
  const auto found = std::ranges::find(procedures_, function, &ReportedProcedure::name);
  if (found == procedures_.end())
    failDevice(location_, "the loaded model has no procedure '{}'", function);
  return *found;
}

void DeviceProgram::evaluate(const Retained& request) const {
  const Pin model(*this);
  if (const Failure failure = model->evaluate(request)) failure->raise(location_, "run");
}

void DeviceProgram::bringOnDevice() const {
  auto model = std::make_unique<TimedModel>(frameworks_, route_, entry_.modelFolder(), entry_.key(),
                                            location_);
  model->prepare();
  const auto load = [&] {
    return retrying([&] { return model->load(); }, [] { return Residents::get().evictOne(); });
  };
  const auto compileAndLoad = [&] {
    compileWithCare(*model, entry_.key(), location_);
    return load();
  };

  const bool wasCompiled = model->isCompiled();
  Failure failure = wasCompiled ? load() : compileAndLoad();
  // What the daemon kept may be damaged, or another process may have just purged it.
  if (failure && !failure->isTransient() && (wasCompiled || !model->isCompiled())) {
    model->purge();
    failure = compileAndLoad();
  }
  if (failure) failure->raise(location_, "load");
  std::vector<ReportedProcedure> described = model->procedures();
  if (procedures_.empty()) {
    procedures_ = std::move(described);
  } else if (described != procedures_) {
    failDevice(location_, "the program was loaded again, and now has other ports");
  }
  Residents::get().add(*this);
  model_ = std::move(model);
}

void DeviceProgram::leaveDevice() {
  Residents::get().remove(*this);
  const std::lock_guard evictorHasLeft(mutex_);
  model_.reset();
  // The daemon would keep a copy, under a folder's name that will never come again.
  if (!entry_.isTemporary() || route_ != Route::client) return;
  try {
    TimedModel(frameworks_, route_, entry_.modelFolder(), entry_.key()).purge();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

}  // namespace milane::ane
