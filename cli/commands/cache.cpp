#include "runtime/ane/cache.h"

#include <ctime>

#include <fmt/format.h>

#include "commands.h"
#include "support/printable.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct CacheArguments {
  bool clears = false;
};

Options optionsOf(CacheArguments& arguments) {
  return {oneOf("ACTION", "", "list (the default) or clear", {{"list", false}, {"clear", true}},
                arguments.clears)};
}

std::string sizeText(std::uintmax_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? fmt::format("{:.1f} KiB", kibibytes)
                          : fmt::format("{:.1f} MiB", kibibytes / 1024);
}

std::string timeText(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  char text[32] = {};
  if (localtime_r(&seconds, &local)) std::strftime(text, sizeof text, "%Y-%m-%d %H:%M", &local);
  return text;
}

std::string programs(std::size_t count) { return countOf(count, "program"); }

void list() {
  const auto row = [](auto... cells) {
    print(fmt::format("{:<12}  {:>11}  {:<16}  {:<25}  {}\n", cells...));
  };
  const std::vector<tools::CachedProgram> cached = tools::listCache();
  if (!cached.empty()) row("Key", "Size", "Last loaded", "Routes", "System");
  std::uintmax_t bytes = 0;
  for (const tools::CachedProgram& program : cached) {
    std::string routes;
    for (const Route route : program.routes) {
      routes += fmt::format("{}{}", routes.empty() ? "" : ", ", toString(route));
    }
    row(program.key.substr(0, 12), sizeText(program.bytes), timeText(program.lastLoaded), routes,
        program.osBuild.empty() ? "unknown" : program.osBuild);
    bytes += program.bytes;
  }
  print(fmt::format("{}, {}, in {}\n", programs(cached.size()), sizeText(bytes),
                    tools::cacheFolder()->string()));
}

void clear() {
  const tools::ClearedCache cleared = tools::clearCache();
  print(fmt::format("Removed {}, {}.\n", programs(cleared.removed), sizeText(cleared.bytes)));
  if (cleared.purged < cleared.removed) {
    print(fmt::format("Could not ask Apple's daemon to drop its copies of {}: {}\n",
                      programs(cleared.removed - cleared.purged),
                      whyNoAne().value_or("the record or the route is missing")));
  }
  for (const std::string& executable : cleared.otherExecutables) {
    print(fmt::format("Apple's daemon keeps the copies that it made for {}.\n",
                      printable(executable)));
  }
  if (cleared.inUse > 0) print(fmt::format("Left {} in use.\n", programs(cleared.inUse)));
}

void run(const CacheArguments& arguments) {
  if (!tools::cacheFolder()) return print("There is no cache. Set MILANE_CACHE_DIR to have one.\n");
  arguments.clears ? clear() : list();
}

}  // namespace

const Command cacheCommand{
    "cache", "List or clear the cache of compiled programs",
    "The cache is in MILANE_CACHE_DIR, else in the system's folder for caches. Clearing it asks\n"
    "Apple's daemon to drop its copies, and leaves programs that are in use.\n\n"
    "Example:\n  milane cache clear",
    start<CacheArguments, optionsOf, run>};

}  // namespace milane::cli
