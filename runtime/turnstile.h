// Bounds the runs that are in flight.
#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

namespace milane::runtime {

class Turnstile {
 public:
  explicit Turnstile(int capacity) : free_(capacity) {}

 private:
  friend class Turn;

  std::mutex mutex_;
  std::condition_variable hasRoom_;
  int free_;
};

/// One place inside a Turnstile, for as long as this lives. Making one waits until there is room.
class Turn {
 public:
  explicit Turn(Turnstile& of) : of_(&of) {
    std::unique_lock lock(of.mutex_);
    of.hasRoom_.wait(lock, [&] { return of.free_ > 0; });
    --of.free_;
  }
  Turn(Turn&& other) noexcept : of_(std::exchange(other.of_, nullptr)) {}
  ~Turn() {
    if (!of_) return;
    const std::lock_guard lock(of_->mutex_);
    ++of_->free_;
    of_->hasRoom_.notify_one();
  }

 private:
  Turnstile* of_;
};

}  // namespace milane::runtime
