#include "runtime/ane/device_program.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "codegen/folder/model_folder.h"
#include "runtime/ane/machine.h"

namespace milane::ane {
namespace {

using namespace std::chrono_literals;

/// Before the second attempt, the third and the fourth.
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
  /// of them has in flight. False if there is none.
  bool evictOne() {
    const std::lock_guard lock(mutex_);
    const auto oldest = std::ranges::min_element(programs_, {}, [](const DeviceProgram* program) {
      return std::pair(program->pins_ > 0, program->lastUse_.load(std::memory_order_relaxed));
    });
    if (oldest == programs_.end()) return false;
    const DeviceProgram& victim = **oldest;
    programs_.erase(oldest);
    std::unique_lock noNewPins(victim.mutex_, std::defer_lock);
    while (!noNewPins.try_lock()) std::this_thread::yield();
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

  const RouteModel* operator->() const { return program_.model_.get(); }

 private:
  const DeviceProgram& program_;
};

DeviceProgram::DeviceProgram(const Frameworks& frameworks, const std::filesystem::path& folder,
                             Route route)
    : frameworks_(frameworks),
      location_(Location::inFile((folder / codegen::modelFileName).string())),
      route_(route == Route::automatic ? tools::chosenRoute() : route),
      entry_(folder, route_) {
  if (entry_.isNew()) trimCacheAfterAdding(entry_);
  try {
    const Pin model(*this);
    const AutoreleasePool pool(frameworks.runtime);
    attributes_.emplace(frameworks.runtime, model->attributes());
    const int depth = model->queueDepth().value_or(0);
    queueDepth_ = depth > 0 ? depth : usualQueueDepth;
  } catch (...) {
    leaveDevice();
    throw;
  }
}

DeviceProgram::~DeviceProgram() { leaveDevice(); }

void DeviceProgram::evaluate(Id request) const {
  const Pin model(*this);
  if (const Failure failure = model->evaluate(request)) failure->raise(location_, "run");
}

void DeviceProgram::bringOnDevice() const {
  // The caller's pool would keep Apple's model, and so its slot, after an eviction.
  const AutoreleasePool pool(frameworks_.runtime);
  const std::optional<FolderTurn> turn = entry_.takeTurn();
  auto model = makeRouteModel(frameworks_, route_, entry_.modelFolder(), entry_.key());
  model->prepare();

  const auto persist = [](llvm::function_ref<Failure()> call) {
    return retrying(call, [] { return Residents::get().evictOne(); });
  };
  const auto load = [&] { return persist([&] { return model->load(); }); };
  const auto compileAndLoad = [&] {
    if (const Failure failure = persist([&] { return model->compile(); })) {
      failure->raise(location_, "compile");
    }
    return load();
  };

  const bool wasCompiled = model->isCompiled();
  Failure failure = wasCompiled ? load() : compileAndLoad();
  if (failure && wasCompiled && !failure->isTransient()) {
    model->purge();  // What the daemon kept may be damaged.
    failure = compileAndLoad();
  }
  if (failure) failure->raise(location_, "load");
  Residents::get().add(*this);
  model_ = std::move(model);
}

void DeviceProgram::leaveDevice() {
  Residents::get().remove(*this);
  model_.reset();
  // The daemon would keep a copy, under a folder's name that will never come again.
  if (!entry_.isTemporary() || route_ != Route::client) return;
  const AutoreleasePool pool(frameworks_.runtime);
  try {
    makeRouteModel(frameworks_, route_, entry_.modelFolder(), entry_.key())->purge();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

}  // namespace milane::ane
