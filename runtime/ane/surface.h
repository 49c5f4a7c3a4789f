// IOSurfaces: the memory that the CPU shares with the Neural Engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime/ane/foundation.h"

namespace milane::ane {

using SurfaceRef = struct OpaqueSurface*;

template <>
inline constexpr std::string_view encodingOf<SurfaceRef> = "^{__IOSurface=}";

struct SurfaceApi {
  const Symbols& symbols;

  Function<SurfaceRef(Id)> create{symbols, "IOSurfaceCreate"};
  Function<void(SurfaceRef)> release{symbols, "CFRelease"};
  Function<int(SurfaceRef, std::uint32_t, std::uint32_t*)> lock{symbols, "IOSurfaceLock"};
  Function<int(SurfaceRef, std::uint32_t, std::uint32_t*)> unlock{symbols, "IOSurfaceUnlock"};
  Function<void*(SurfaceRef)> baseAddress{symbols, "IOSurfaceGetBaseAddress"};
  Function<std::size_t(SurfaceRef)> allocSize{symbols, "IOSurfaceGetAllocSize"};
};

/// Flat memory, zeroed at first. It is locked only while the CPU reads or writes it, since the
/// device needs it unlocked. Everything throws DeviceError.
class Surface {
 public:
  /// At least `bytes` long. Needs an AutoreleasePool.
  Surface(const SurfaceApi& api, const Foundation& foundation, std::int64_t bytes);

  SurfaceRef get() const { return surface_.get(); }

  void write(llvm::function_ref<void(std::byte*)> fill);
  void read(llvm::function_ref<void(const std::byte*)> use) const;

 private:
  class Lock;

  const SurfaceApi& api_;
  std::unique_ptr<OpaqueSurface, Function<void(SurfaceRef)>> surface_;
};

}  // namespace milane::ane
