#include "daemon.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "census.h"
#include "compiled_program.h"
#include "faults.h"
#include "refusals.h"
#include "support/on_exit.h"

using milane::test::CompiledProgram;

struct DaemonProgram {
  std::shared_ptr<const CompiledProgram> compiled;
  mutable std::atomic<long> inFlight = 0;
};

namespace {

struct CacheEntry {
  std::string key;
  /// Null once it is spoilt.
  std::shared_ptr<const CompiledProgram> compiled;
};

/// Like Apple's, it trusts the key and never looks at the files again.
struct Cache {
  static constexpr std::size_t capacity = 64;

  /// Never destroyed, since a program's static objects may use the device as they go.
  static Cache& get() {
    static Cache& cache = *new Cache;
    return cache;
  }

  auto find(std::string_view key) { return std::ranges::find(entries, key, &CacheEntry::key); }

  std::mutex mutex;
  std::deque<CacheEntry> entries;  // Oldest first.
};

/// Apple gives no reasons. Someone who is debugging milane can ask the double for them.
void explain(const std::exception& problem) {
  if (!std::getenv("MILANE_ANE_DOUBLE_EXPLAIN")) return;
  std::fprintf(stderr, "ANE test double: %s\n", problem.what());
}

/// Returns null, or the class of the failure.
const char* compile(const char* milFile, std::shared_ptr<const CompiledProgram>& compiled) {
  try {
    compiled = std::make_shared<const CompiledProgram>(milFile);
    return nullptr;
  } catch (const milane::test::Unsupported& problem) {
    explain(problem);
    return "CompilationFailure";
  } catch (const std::exception& problem) {
    explain(problem);
    return "InvalidMILProgram";
  }
}

std::atomic<long> slotsTaken;

}  // namespace

bool daemonMayCompile() {
  static std::atomic<int> silentFailures;
  if (faultNumber("compile-budget", -1) < 0 || faultStrikes("compile-budget")) {
    silentFailures = 0;
    return true;
  }
  if (++silentFailures > 1) std::abort();
  return false;
}

const char* daemonCompile(const char* key, const char* milFile) {
  censusAdd(aneCompilations, 1);
  std::shared_ptr<const CompiledProgram> compiled;
  if (const char* failure = compile(milFile, compiled)) return failure;
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  if (cache.find(key) != cache.entries.end()) return nullptr;
  if (cache.entries.size() == Cache::capacity) cache.entries.pop_front();
  cache.entries.push_back({key, std::move(compiled)});
  return nullptr;
}

const char* daemonRefusal(const char* milFile) {
  std::shared_ptr<const CompiledProgram> compiled;
  return compile(milFile, compiled);
}

long aneDoubleCachedPrograms() {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  return std::ssize(cache.entries);
}

void aneDoubleEmptyCache() {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  cache.entries.clear();
}

bool daemonTakeSlot() {
  const long slots = faultNumber("slots", 127);
  for (long taken = slotsTaken; taken < slots;) {
    if (slotsTaken.compare_exchange_weak(taken, taken + 1)) return true;
  }
  return false;
}

void daemonFreeSlot() { --slotsTaken; }

bool daemonHas(const char* key) {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  return cache.find(key) != cache.entries.end();
}

void daemonPurge(const char* key) {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  std::erase_if(cache.entries, [&](const CacheEntry& entry) { return entry.key == key; });
}

void aneDoubleSpoilCache() {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  for (CacheEntry& entry : cache.entries) entry.compiled = nullptr;
}

DaemonProgram* daemonLoad(const char* key) {
  Cache& cache = Cache::get();
  const std::lock_guard lock(cache.mutex);
  const auto entry = cache.find(key);
  if (entry == cache.entries.end() || !entry->compiled) return nullptr;
  censusAdd(aneLoadedPrograms, 1);
  censusAdd(aneLoads, 1);
  return new DaemonProgram{entry->compiled};
}

void daemonUnload(DaemonProgram* program) {
  censusAdd(aneLoadedPrograms, -1);
  delete program;
}

const char* daemonAttributes(const DaemonProgram* program) {
  return program->compiled->attributes().c_str();
}

bool daemonEvaluate(const DaemonProgram* program, long procedure, DaemonBuffers inputs,
                    DaemonBuffers outputs) {
  const milane::OnExit leave([&] { --program->inFlight; });
  const long depth = faultNumber("queue-depth", 0);
  if (++program->inFlight > (depth > 0 ? depth : 127)) return false;
  // With a short queue, each call takes long enough for the next ones to pile up.
  if (depth > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  try {
    program->compiled->evaluate(procedure, {inputs.items, inputs.count},
                                {outputs.items, outputs.count});
    return true;
  } catch (const std::exception& problem) {
    explain(problem);
    return false;
  }
}
