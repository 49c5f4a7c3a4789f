// The cache of programs, and the locks that let processes share it.
#include "runtime/ane/cache.h"

#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"
#include "runtime/ane/content_key.h"
#include "runtime/ane/machine.h"
#include "runtime/ane/program_cache.h"
#include "support/json_writer.h"

namespace milane::ane {
namespace {

using namespace tools;
namespace fs = std::filesystem;

fs::path entryOf(const CachedProgram& program) {
  return *cacheFolder() / "programs-v1" / program.key;
}

using Cache = EitherRoute;
ON_BOTH_ROUTES(Cache);

TEST_P(Cache, UsesTheDaemonsCacheButNeverAStaleEntry) {
  const long before = aneCount(aneCompilations);
  const auto answer = [&](std::string_view call) {
    return load(oneOp({fp16, {1}}, call), {1}).run({{"x", ramp({1}, 3)}}).at("y");
  };
  EXPECT_EQ(answer("add(x = x, y = x)"), ramp({1}, 6));
  EXPECT_EQ(answer("add(x = x, y = x)"), ramp({1}, 6));
  EXPECT_EQ(aneCount(aneCompilations) - before, 1);
  EXPECT_EQ(answer("mul(x = x, y = x)"), ramp({1}, 9));
  test::spoilAneCache();
  EXPECT_EQ(answer("mul(x = x, y = x)"), ramp({1}, 9));
  EXPECT_EQ(aneCount(aneCompilations) - before, 3);
}

TEST_P(Cache, CompilesOnceForManyThreadsAndFolders) {
  const long before = aneCount(aneCompilations);
  std::vector<std::thread> threads;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    const fs::path file = scratch.write(fs::path(name) / "model.mil", oneOp({fp16, {1}}));
    threads.emplace_back([&, file] {
      for (int i = 0; i < 10; ++i) {
        EXPECT_EQ(answerOf({file.parent_path(), {{"x", fp16, {1}}}, {{"y", fp16, {1}}}, route}), 2);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(aneCount(aneCompilations) - before, 1);
  EXPECT_EQ(listCache().size(), 1);
}

TEST_P(Cache, ClearingPurgesTheDaemonButSparesWhatIsInUseOrNotOurs) {
  scaling(2);
  const Runnable held = scaling(3);
  const std::vector<CachedProgram> programs = listCache();
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].osBuild, osBuild());
  EXPECT_EQ(programs[0].routes, std::vector{route});
  const fs::path strangers[] = {*cacheFolder() / "programs-v2" / programs[1].key,
                                *cacheFolder() / "programs-v1/notes"};
  for (const fs::path& stranger : strangers) fs::create_directories(stranger);

  const ClearedCache cleared = clearCache();
  EXPECT_EQ(cleared.removed, 1);
  EXPECT_EQ(cleared.purged, 1);
  EXPECT_EQ(cleared.inUse, 1);
  EXPECT_EQ(cleared.bytes, programs[1].bytes);
  EXPECT_EQ(test::aneCachedPrograms(), 1);
  EXPECT_EQ(listCache().at(0).key, programs[0].key);
  EXPECT_EQ(answerOf(held), 3);
  for (const fs::path& stranger : strangers) EXPECT_TRUE(fs::exists(stranger));
}

TEST_P(Cache, ClearingNamesTheExecutablesWhoseCopiesStay) {
  scaling(2);
  const fs::path file = entryOf(listCache().at(0)) / "entry.json";
  Json record = Json::parse(test::contentsOf(file));
  record["executables"].push_back("/Applications/Chat");
  scratch.write(file, record.dump());
  scaling(2);
  EXPECT_EQ(listCache().at(0).executables.size(), 2);
  EXPECT_EQ(clearCache().otherExecutables, std::set<std::string>{"/Applications/Chat"});
}

TEST_P(Cache, RepairsADamagedEntry) {
  scaling(2);
  const fs::path entry = entryOf(listCache().at(0));
  scratch.write(entry / "model/model.mil", oneOp({fp16, {1}}, "sub(x = x, y = x)"));
  scratch.write(entry / "entry.json", "{\"vers");
  EXPECT_EQ(listCache().at(0).osBuild, "");
  test::spoilAneCache();
  EXPECT_EQ(answerOf(scaling(2)), 2);
  EXPECT_EQ(listCache().at(0).osBuild, osBuild());
}

TEST_P(Cache, StaysWithinItsLimit) {
  const Runnable held = scaling(2);
  scaling(3);
  scaling(4);
  EXPECT_EQ(listCache().size(), 3);
  const ScopedVariable limit("MILANE_CACHE_LIMIT_MB", "0");
  scaling(5);
  EXPECT_EQ(listCache().size(), 2);
  EXPECT_EQ(test::aneCachedPrograms(), 2);
  EXPECT_EQ(answerOf(held), 2);
}

TEST_P(Cache, IsDoneWithoutWhereItCannotBeWritten) {
  const test::Scratch other;
  const ScopedVariable inAFile("MILANE_CACHE_DIR", (other.write("file", "") / "cache").string());
  EXPECT_EQ(answerOf(scaling(2)), 2);
  EXPECT_TRUE(listCache().empty());
  // Only the client's copy is tied to the name of a folder that is gone.
  EXPECT_EQ(test::aneCachedPrograms(), route == Route::client ? 0 : 1);
}

using CacheFolder = Ane;

TEST_F(CacheFolder, DropsTheLeastRecentlyLoadedFirst) {
  const ScopedVariable limit("MILANE_CACHE_LIMIT_MB", "1");
  const auto add = [&](char filler) {
    scratch.write("weights", std::string(400 << 10, filler));
    const CacheEntry entry(scratch.path(), route);
    if (entry.isNew()) trimCacheAfterAdding(entry);
    return entry.key();
  };
  const std::string first = add('a');
  add('b');
  add('a');
  const std::string last = add('c');
  const std::vector<CachedProgram> programs = listCache();
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].key, last);
  EXPECT_EQ(programs[1].key, first);
}

// The key and the record are what later releases will find.
TEST_F(CacheFolder, HasAFixedFormatAndAKeyForEachBuild) {
  const fs::path& folder = folderWith("text");
  const CacheEntry entry(folder, Route::inMemory, "macOS 26.1 (25B78)");
  EXPECT_EQ(entry.key(), "fbac8033896163d24818c003906a79b102aa34f53149b787d3d3064658e9ec3b");
  const fs::path home = fs::canonical(*cacheFolder()) / "programs-v1" / entry.key();
  EXPECT_EQ(test::contentsOf(home / "model/model.mil"), "text");
  Json record =
      Json::parse(R"x({"version": 1, "osBuild": "macOS 26.1 (25B78)", "routes": ["in-memory"]})x");
  record["executables"] = {fs::canonical("/proc/self/exe").string()};
  EXPECT_EQ(Json::parse(test::contentsOf(home / "entry.json")), record);
  scratch.write(home / "entry.json", R"({"osBuild": "b", "routes": ["new", "client"], "more": 1})");
  EXPECT_EQ(listCache().at(0).routes, std::vector{Route::client});
  EXPECT_NE(CacheEntry(folder, route, "macOS 26.2 (25C56)").key(), entry.key());
}

TEST_F(CacheFolder, IsInTheUsersCachesButNeverForTheDouble) {
  const ScopedVariable unset("MILANE_CACHE_DIR", std::nullopt);
  const ScopedVariable home("HOME", scratch.path().string());
  const ScopedVariable caches("XDG_CACHE_HOME", std::nullopt);
  EXPECT_EQ(cacheFolder(), std::nullopt);
  const ScopedVariable noDouble("MILANE_ANE_LIBRARY", std::nullopt);
  EXPECT_EQ(cacheFolder(), scratch / ".cache/milane");
  const ScopedVariable chosen("XDG_CACHE_HOME", (scratch / "caches").string());
  EXPECT_EQ(cacheFolder(), scratch / "caches/milane");
}

TEST(NameLocks, SeeAnotherProcessUntilItDies) {
  const test::Scratch folder;
  int ready[2];
  int finish[2];
  ASSERT_EQ(pipe(ready) + pipe(finish), 0);
  char byte = 0;
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const NameLock held(folder.path(), "held");
    _exit(write(ready[1], &byte, 1) == 1 && read(finish[0], &byte, 1) == 1 ? 0 : 1);
  }
  close(ready[1]);
  ASSERT_EQ(read(ready[0], &byte, 1), 1);
  int calls = 0;
  const auto count = [&] { ++calls; };
  EXPECT_FALSE(NameLock(folder.path(), "held").ifAlone(count));
  NameLock(folder.path(), "held").leave(count);
  EXPECT_EQ(calls, 0);
  EXPECT_TRUE(NameLock(folder.path(), "other").ifAlone(count));
  EXPECT_FALSE(fs::is_empty(folder.path()));

  EXPECT_EQ(write(finish[1], &byte, 1), 1);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
  NameLock(folder.path(), "held").leave(count);
  EXPECT_EQ(calls, 2);
  EXPECT_TRUE(fs::is_empty(folder.path()));
  for (const int descriptor : {ready[0], finish[0], finish[1]}) close(descriptor);
}

TEST(AneKey, ChangesWithAnyNameOrByte) {
  const test::Scratch one;
  const test::Scratch other;
  std::string weights(5 << 20, 'w');
  for (const test::Scratch* folder : {&one, &other}) folder->write("weights/weight.bin", weights);
  const std::string key = contentKey(one.path());
  EXPECT_EQ(contentKey(other.path()), key);
  std::filesystem::rename(one / "weights/weight.bin", one / "weights/other.bin");
  EXPECT_NE(contentKey(one.path()), key);
  weights.back() = 'x';
  other.write("weights/weight.bin", weights);
  EXPECT_NE(contentKey(other.path()), key);
}

}  // namespace
}  // namespace milane::ane
