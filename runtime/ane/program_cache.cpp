#include "runtime/ane/program_cache.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MathExtras.h>
#include <unistd.h>

#include "runtime/ane/cache.h"
#include "runtime/ane/content_key.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/file_copies.h"
#include "runtime/ane/route_model.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/json.h"
#include "support/json_writer.h"
#include "support/printable.h"

namespace milane {
namespace ane {
namespace {

namespace fs = std::filesystem;
using tools::CachedProgram;
using tools::ClearedCache;
using Clock = std::chrono::system_clock;

/// A release that changes the layout, the key or the locks takes new names, and leaves these alone.
constexpr const char* programsName = "programs-v1";
constexpr const char* stagingName = "staging-v1";
constexpr const char* recordName = "entry.json";
constexpr const char* refusalName = "refused";
constexpr const char* modelName = "model";

constexpr std::size_t mostPrograms = 512;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::uint64_t mostBytes() {
  std::uint64_t mebibytes = 0;
  if (!llvm::to_integer(variable("MILANE_CACHE_LIMIT_MB"), mebibytes, 10)) mebibytes = 8 << 10;
  return llvm::SaturatingMultiply<std::uint64_t>(mebibytes, 1 << 20);
}

/// Makes it if need be. Empty if there is no cache, or it cannot be written.
fs::path writablePart(const char* name) {
  const std::optional<fs::path> cache = tools::cacheFolder();
  if (!cache) return {};
  try {
    makePrivateFolder(*cache / name);
    return ::access((*cache / name).c_str(), W_OK) == 0 ? fs::canonical(*cache / name) : "";
  } catch (const std::system_error&) {
    return {};
  }
}

Clock::time_point lastChanged(const fs::path& path) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path.native(), status)) return {};
  return std::chrono::time_point_cast<Clock::duration>(status.getLastModificationTime());
}

/// A record that cannot be read says nothing. Fields and routes of later releases are skipped.
CachedProgram readRecord(const fs::path& entry) {
  CachedProgram program{entry.filename()};
  std::error_code ignored;
  try {
    const auto record = JsonNode::parse(MappedFile::open(entry / recordName, ignored).text());
    program.osBuild = record["osBuild"].string();
    for (const JsonNode& name : record["routes"].items()) {
      for (const Route route : allRoutes) {
        if (name.string() == toString(route)) program.routes.push_back(route);
      }
    }
    if (const JsonNode paths = record["executables"]; paths.isPresent()) {
      for (const JsonNode& path : paths.items()) program.executables.push_back(path.string());
    }
  } catch (const JsonError&) {
    return {entry.filename()};
  }
  return program;
}

std::string thisExecutable() {
  return printable(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
}

void recordUse(const fs::path& entry, Route route, const std::string& build) {
  CachedProgram known = readRecord(entry);
  if (!llvm::is_contained(known.routes, route)) known.routes.push_back(route);
  if (!llvm::is_contained(known.executables, thisExecutable()))
    known.executables.push_back(thisExecutable());
  Json record{{"version", 1}, {"osBuild", build}};
  for (const Route used : known.routes) record["routes"].push_back(toString(used));
  record["executables"] = known.executables;
  ensureFile(entry / recordName, jsonText(record));
  fs::last_write_time(entry / recordName, fs::file_time_type::clock::now());
}

/// Files may vanish as it counts.
std::uintmax_t bytesUnder(const fs::path& folder) {
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code noSize;
    const std::uintmax_t size = file->file_size(noSize);
    if (!noSize) total += size;
  }
  return total;
}

std::vector<CachedProgram> programsIn(const fs::path& folder) {
  std::vector<CachedProgram> programs;
  if (!fs::exists(folder)) return programs;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.filename();
    if (name.size() != 64 || !std::ranges::all_of(name, llvm::isHexDigit)) continue;
    CachedProgram& program = programs.emplace_back(readRecord(entry));
    program.bytes = bytesUnder(entry);
    program.lastLoaded = lastChanged(program.osBuild.empty() ? entry : entry / recordName);
  }
  std::ranges::sort(programs, std::greater(), &CachedProgram::lastLoaded);
  return programs;
}

/// Whether the daemon was asked to drop every copy that it may have for this executable.
bool purge(const fs::path& entry, const CachedProgram& program) {
  std::size_t purged = 0;
  for (const Route route : program.routes) {
    try {
      // Core ML looks after its own copies.
      purged += route == Route::coreMl || TimedModel(std::make_shared<const Frameworks>(), route,
                                                     entry / modelName, program.key)
                                              .purge();
    } catch (const Hang&) {
      throw;                  // Every other entry would take as long.
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the result says so.
    }
  }
  return purged > 0 && purged == program.routes.size();
}

/// Returns false if it is in use.
bool removeProgram(const fs::path& folder, const CachedProgram& program, ClearedCache& tally) {
  const NameLock held(folder, program.key);
  if (!held.ifAlone([] {})) return false;
  // Nobody is kept waiting for the daemon. Whoever starts to use it now has it compiled again.
  const fs::path entry = fs::canonical(folder) / program.key;
  const bool isPurged = purge(entry, program);
  return held.ifAlone([&] {
    fs::remove_all(entry);
    ++tally.removed;
    tally.purged += isPurged;
    tally.bytes += program.bytes;
    for (const std::string& executable : program.executables) {
      if (executable != thisExecutable()) tally.otherExecutables.insert(executable);
    }
  });
}

/// A staged model is needed only until it is loaded, so an old one is a killed process's.
void removeAbandonedStaging(const fs::path& cache) {
  std::error_code ignored;
  for (const fs::path& staged : fs::directory_iterator(cache / stagingName, ignored)) {
    if (Clock::now() - lastChanged(staged) > std::chrono::hours(24))
      fs::remove_all(staged, ignored);
  }
}

}  // namespace

CacheEntry::CacheEntry(const fs::path& source, Route route, const std::string& build)
    : contentKey_(contentKey(source)), key_(digest(contentKey_ + " " + build)) {
  if (const fs::path programs = writablePart(programsName); !programs.empty()) {
    try {
      inUse_.emplace(programs, key_);
      const fs::path entry = programs / key_;
      modelFolder_ = entry / modelName;
      fs::create_directories(modelFolder_);
      const FolderTurn turn(entry);
      isNew_ = copyFrom(source);
      recordUse(entry, route, build);
      return;
    } catch (const std::system_error&) {
      inUse_.reset();  // The disk may be full, or have no locks.
    }
  }
  modelFolder_ = temporary_.emplace().path();
  try {
    copyFrom(source);
  } catch (const std::system_error& error) {
    fail(Location::inFile(modelFolder_.string()), Code::outputFailed,
         "cannot copy the program here for Apple's compiler: {}", error.code().message());
  }
}

bool CacheEntry::copyFrom(const fs::path& source) const {
  bool wrote = false;
  std::vector<fs::path> copies;
  for (const fs::path& file : filesUnder(source)) {
    copies.push_back(modelFolder_ / file.lexically_relative(source));
    wrote |= ensureCopy(file, copies.back());
  }
  if (!wrote) return false;
  // The daemon trusts the key, so other bytes must never be compiled under it.
  if (contentKey(modelFolder_, copies) == contentKey_) return true;
  fail(Location::inFile(source.string()), Code::unreadableFile,
       "it changed while it was being read");
}

std::optional<FolderTurn> CacheEntry::takeTurn() const {
  if (isTemporary()) return std::nullopt;
  try {
    return std::optional<FolderTurn>(std::in_place, modelFolder_.parent_path());
  } catch (const std::system_error&) {
    return std::nullopt;  // Someone deleted the cache by hand. The daemon may still have its copy.
  }
}

bool CacheEntry::wasRefused() const {
  std::error_code ignored;
  return !isTemporary() && fs::exists(modelFolder_.parent_path() / refusalName, ignored);
}

void CacheEntry::noteRefusal() const {
  if (!isTemporary()) std::ofstream(modelFolder_.parent_path() / refusalName) << '\n';
}

fs::path stagingFolder() { return writablePart(stagingName); }

void trimCacheAfterAdding(const CacheEntry& entry) {
  static std::atomic<std::uint64_t> allowance = 0;
  const std::uint64_t weight =
      std::max<std::uint64_t>(bytesUnder(entry.modelFolder()), mostBytes() / mostPrograms);
  const std::uint64_t left = std::min(allowance.load(), mostBytes() / 16);
  allowance = weight < left ? left - weight : mostBytes() / 16;
  const std::optional<fs::path> cache = tools::cacheFolder();
  if (weight < left || !cache) return;
  try {
    removeAbandonedStaging(*cache);
    const std::vector<CachedProgram> programs = programsIn(*cache / programsName);
    std::uintmax_t bytes = 0;
    for (const CachedProgram& program : programs) bytes += program.bytes;
    ClearedCache tally;
    for (auto oldest = programs.rbegin(); oldest != programs.rend(); ++oldest) {
      if (programs.size() - tally.removed <= mostPrograms && bytes - tally.bytes <= mostBytes())
        break;
      removeProgram(*cache / programsName, *oldest, tally);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next one tries again.
  } catch (const Hang&) {               // NOLINT(bugprone-empty-catch): likewise.
  }
}

}  // namespace ane

namespace tools {

std::optional<std::filesystem::path> cacheFolder() {
  using std::filesystem::path;
  if (const path chosen = ane::variable("MILANE_CACHE_DIR"); !chosen.empty()) {
    std::error_code error;
    const path absolute = std::filesystem::absolute(chosen, error);
    return error ? chosen : absolute;
  }
  // A stand-in would fill the user's cache with programs that Apple's daemon never saw.
  if (ane::standInLibrary()) return std::nullopt;
  const path home = ane::variable("HOME");
  const path caches = ane::isMac() ? "" : ane::variable("XDG_CACHE_HOME");
  if (caches.is_absolute()) return caches / "milane";
  if (!home.is_absolute()) return std::nullopt;
  return home / (ane::isMac() ? "Library/Caches" : ".cache") / "milane";
}

std::vector<CachedProgram> listCache() {
  const auto cache = cacheFolder();
  if (!cache) return {};
  try {
    return ane::programsIn(*cache / ane::programsName);
  } catch (const std::system_error& error) {
    fail(Location::inFile(cache->string()), Code::unreadableFile, "cannot read the cache: {}",
         error.code().message());
  }
}

ClearedCache clearCache() {
  ClearedCache tally;
  const auto cache = cacheFolder();
  if (!cache) return tally;
  try {
    ane::removeAbandonedStaging(*cache);
    for (const CachedProgram& program : listCache()) {
      if (!ane::removeProgram(*cache / ane::programsName, program, tally)) ++tally.inUse;
    }
  } catch (const std::system_error& error) {
    fail(Location::inFile(cache->string()), Code::outputFailed, "cannot clear the cache: {}",
         error.code().message());
  }
  return tally;
}

}  // namespace tools
}  // namespace milane
