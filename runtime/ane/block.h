// Objective-C's blocks, made from C++ functions.
#pragma once

#include <functional>
#include <memory>
#include <new>
#include <utility>

#include "runtime/ane/objc.h"

namespace milane::ane {

using BlockRef = struct OpaqueBlock*;

template <>
inline constexpr std::string_view encodingOf<BlockRef> = "@?";

/// A block on the stack, laid out as Clang's block ABI says. A callee that keeps it makes a copy,
/// which shares `body` and keeps it alive. `body` must not throw.
template <class... Args>
class Block {
 public:
  using Body = std::function<void(Args...)>;

  Block(const Symbols& symbols, Body body)
      : isa_(requireSymbol(symbols, "_NSConcreteStackBlock")),
        body_(std::make_shared<const Body>(std::move(body))) {}
  Block(const Block&) = delete;

  BlockRef get() { return reinterpret_cast<BlockRef>(this); }

 private:
  using Shared = std::shared_ptr<const Body>;

  struct Descriptor {
    unsigned long reserved = 0;
    unsigned long size = sizeof(Block);
    /// Comes after the bytes have been copied.
    void (*copy)(Block*, const Block*) = [](Block* to, const Block* from) {
      new (&to->body_) Shared(from->body_);
    };
    void (*dispose)(Block*) = [](Block* copy) { copy->body_.~Shared(); };
  };

  static const Descriptor* descriptor() {
    static const Descriptor only;
    return &only;
  }
  static void call(Block* self, Args... args) noexcept { (*self->body_)(args...); }

  static constexpr int hasCopyAndDispose = 1 << 25;

  // Apple's runtime reads these.
  [[maybe_unused]] void* isa_;
  [[maybe_unused]] int flags_ = hasCopyAndDispose;
  [[maybe_unused]] int reserved_ = 0;
  [[maybe_unused]] void (*invoke_)(Block*, Args...) = call;
  [[maybe_unused]] const Descriptor* descriptor_ = descriptor();
  Shared body_;
};

}  // namespace milane::ane
