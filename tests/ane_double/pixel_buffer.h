// The double's CVPixelBuffer.
#pragma once

#include <stddef.h>

#include "request.h"

@interface PixelBuffer : CountedObject {
 @public
  size_t width;
  size_t height;
  size_t rowBytes;
  void* bytes;
  bool hasSurface;
  int readLocks;
  int writeLocks;
}
@end

/// Memory that is all NaN, for a caller who counts on zeros.
void* unsetMemory(size_t size);
/// A row as the double lays it out: padded to 64 bytes, and never without padding.
size_t paddedRow(size_t bytes);
