// The line that tells someone at a terminal what long work is doing.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace milane::tools {

/// Standard error is a terminal that can erase a line, and standard output is not a pipe, whose
/// reader might write to the same terminal.
bool showsProgress();

/// Erases the line, and keeps it away while the result lives. Hold one around any other output.
[[nodiscard]] std::unique_lock<std::mutex> hideProgress();

/// Owns the line, on standard error, and erases it at the end. The line counts the seconds, so it
/// moves even when the work has nothing to report. Does nothing unless `showsProgress()`.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  ~Progress();

  void show(std::string activity);

 private:
  void draw() const;
  void tick();

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool isEnabled_ = showsProgress();
  bool isOver_ = false;
  std::string activity_;
  std::condition_variable ended_;
  std::thread ticker_;
};

}  // namespace milane::tools
