#include "runtime/ane/surface.h"

#include <cstring>

#include <llvm/Support/MathExtras.h>

#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

constexpr std::uint64_t pageSize = 16384;

/// IOSurfaceLockOptions. Unlocking takes the same ones as locking did.
constexpr std::uint32_t forWriting = 0;
constexpr std::uint32_t forReading = 1;

}  // namespace

class Surface::Lock {
 public:
  Lock(const Surface& surface, std::uint32_t options) : surface_(surface), options_(options) {
    const auto status = static_cast<unsigned>(surface.api_.lock(surface.get(), options, nullptr));
    if (status != 0) failDevice({}, "IOSurfaceLock failed with status {:#x}", status);
  }
  Lock(const Lock&) = delete;
  ~Lock() { surface_.api_.unlock(surface_.get(), options_, nullptr); }

  std::byte* bytes() const {
    void* base = surface_.api_.baseAddress(surface_.get());
    if (!base) failDevice({}, "a locked IOSurface has no address");
    return static_cast<std::byte*>(base);
  }

 private:
  const Surface& surface_;
  std::uint32_t options_;
};

Surface::Surface(const SurfaceApi& api, const Foundation& foundation, std::int64_t bytes)
    : api_(api), surface_(nullptr, api.release) {
  const std::uint64_t size = llvm::alignTo(bytes, pageSize);
  Id length = foundation.number(size);
  surface_.reset(api.create(foundation.dictionary({
      {"IOSurfaceWidth", length},
      {"IOSurfaceHeight", foundation.number(1)},
      {"IOSurfaceBytesPerElement", foundation.number(1)},
      {"IOSurfaceBytesPerRow", length},
      {"IOSurfaceAllocSize", length},
      {"IOSurfacePixelFormat", foundation.number(0)},
  })));
  if (!surface_ || api.allocSize(get()) < size) {
    failDevice({}, "cannot create an IOSurface of {} bytes", size);
  }
  write([&](std::byte* memory) { std::memset(memory, 0, size); });
}

void Surface::write(llvm::function_ref<void(std::byte*)> fill) {
  const Lock lock(*this, forWriting);
  fill(lock.bytes());
}

void Surface::read(llvm::function_ref<void(const std::byte*)> use) const {
  const Lock lock(*this, forReading);
  use(lock.bytes());
}

}  // namespace milane::ane
