#include "surface.h"

#import <Foundation/NSDictionary.h>
#import <Foundation/NSString.h>
#import <Foundation/NSValue.h>
#include <stdlib.h>
#include <string.h>

#include "census.h"

enum { lockReadOnly = 1, notLocked = -1 };

struct Surface {
  int references;
  int readLocks;
  int writeLocks;
  size_t size;
  void* bytes;
};

static struct Surface* surfaceOf(IOSurfaceRef surface) { return (struct Surface*)surface; }

/// Returns the new count. GCC's Objective-C has no _Atomic.
static int add(int* count, int change) {
  return __atomic_add_fetch(count, change, __ATOMIC_SEQ_CST);
}

static long long property(NSDictionary* properties, NSString* key) {
  return [[properties objectForKey:key] longLongValue];
}

static int* locksOf(IOSurfaceRef surface, uint32_t options) {
  return options & lockReadOnly ? &surfaceOf(surface)->readLocks : &surfaceOf(surface)->writeLocks;
}

ANE_DOUBLE_EXPORT IOSurfaceRef IOSurfaceCreate(NSDictionary* properties) {
  const long long used =
      property(properties, @"IOSurfaceWidth") * property(properties, @"IOSurfaceBytesPerElement");
  const long long row = property(properties, @"IOSurfaceBytesPerRow");
  const long long height = property(properties, @"IOSurfaceHeight");
  const long long size = property(properties, @"IOSurfaceAllocSize");
  if (used <= 0 || height <= 0 || row < used || size < row * height) return NULL;
  void* bytes = malloc(size);
  if (!bytes) return NULL;
  memset(bytes, 0xFF, size);  // NaN, for a caller who counts on zeros.

  struct Surface* surface = malloc(sizeof *surface);
  *surface = (struct Surface){.references = 1, .size = size, .bytes = bytes};
  censusAdd(aneLiveSurfaces, 1);
  return (IOSurfaceRef)surface;
}

bool isLocked(IOSurfaceRef surface) {
  return add(&surfaceOf(surface)->readLocks, 0) > 0 || add(&surfaceOf(surface)->writeLocks, 0) > 0;
}

struct DaemonBuffer bufferOf(IOSurfaceRef surface, long symbol) {
  return (struct DaemonBuffer){symbol, surfaceOf(surface)->bytes, surfaceOf(surface)->size};
}

void retainSurface(IOSurfaceRef surface) { add(&surfaceOf(surface)->references, 1); }

void releaseSurface(IOSurfaceRef surface) {
  if (add(&surfaceOf(surface)->references, -1) > 0) return;
  censusAdd(aneLiveSurfaces, -1);
  free(surfaceOf(surface)->bytes);
  free(surface);
}

/// Surfaces are the only Core Foundation objects here.
ANE_DOUBLE_EXPORT void CFRelease(IOSurfaceRef surface) { releaseSurface(surface); }

ANE_DOUBLE_EXPORT int IOSurfaceLock(IOSurfaceRef surface, uint32_t options, uint32_t* seed) {
  if (seed) *seed = 0;
  add(locksOf(surface, options), 1);
  return 0;
}

ANE_DOUBLE_EXPORT int IOSurfaceUnlock(IOSurfaceRef surface, uint32_t options, uint32_t* seed) {
  if (seed) *seed = 0;
  if (add(locksOf(surface, options), 0) == 0) return notLocked;
  add(locksOf(surface, options), -1);
  return 0;
}

/// Stricter than Apple's, which gives the address of an unlocked surface too.
ANE_DOUBLE_EXPORT void* IOSurfaceGetBaseAddress(IOSurfaceRef surface) {
  return isLocked(surface) ? surfaceOf(surface)->bytes : NULL;
}

ANE_DOUBLE_EXPORT size_t IOSurfaceGetAllocSize(IOSurfaceRef surface) {
  return surfaceOf(surface)->size;
}
