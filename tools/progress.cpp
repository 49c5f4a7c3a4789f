#include "tools/progress.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace milane::tools {
namespace {

constexpr const char* eraseLine = "\r\x1b[K";

/// Guards the terminal, `isLineDrawn` and the members of a Progress.
std::mutex terminalMutex;
bool isLineDrawn = false;

std::size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool isBackgroundJob() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

bool showsProgress() {
  const char* const terminal = std::getenv("TERM");
  struct stat output{};
  const bool isPiped =
      fstat(STDOUT_FILENO, &output) == 0 && (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
  return isatty(STDERR_FILENO) && !isPiped && terminal && std::string_view(terminal) != "dumb";
}

std::unique_lock<std::mutex> hideProgress() {
  std::unique_lock lock(terminalMutex);
  if (std::exchange(isLineDrawn, false)) std::fputs(eraseLine, stderr);
  return lock;
}

Progress::~Progress() {
  if (!ticker_.joinable()) return;
  {
    const auto hidden = hideProgress();
    isOver_ = true;
  }
  ended_.notify_one();
  ticker_.join();
}

void Progress::show(std::string activity) {
  if (!isEnabled_) return;
  const std::lock_guard lock(terminalMutex);
  if (!ticker_.joinable()) ticker_ = std::thread([this] { tick(); });
  activity_ = std::move(activity);
  draw();
}

void Progress::tick() {
  std::unique_lock lock(terminalMutex);
  while (!ended_.wait_for(lock, std::chrono::seconds(1), [this] { return isOver_; })) draw();
}

void Progress::draw() const {
  if (isBackgroundJob()) return;
  const auto seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
  std::string line = "[" + std::to_string(seconds) + " s] " + activity_;
  // Only one row can be erased, so the line must not wrap, whatever a file's name holds. No UTF-8
  // character takes more columns than bytes.
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  std::size_t size = std::min(line.size(), terminalWidth() - 1);
  while (size > 0 && (line[size] & 0xc0) == 0x80) --size;
  std::fputs((eraseLine + line.substr(0, size)).c_str(), stderr);
  isLineDrawn = true;
}

}  // namespace milane::tools
