// Core Video's pixel buffers, in the one format that holds fp16.
#include "pixel_buffer.h"

#import <Foundation/NSDictionary.h>
#import <Foundation/NSString.h>
#include <stdlib.h>
#include <string.h>

#include "census.h"

enum { oneComponent16Half = 0x4C303068, readOnly = 1 };
enum { success = 0, invalidArgument = -6661, invalidPixelFormat = -6680, invalidSize = -6681 };

ANE_DOUBLE_EXPORT NSString* const kCVPixelBufferIOSurfacePropertiesKey = @"IOSurfaceProperties";

void* unsetMemory(size_t size) { return memset(malloc(size + 1), 0xFF, size); }

size_t paddedRow(size_t bytes) { return bytes / 64 * 64 + 64; }

@implementation PixelBuffer

- (void)dealloc {
  if (hasSurface) censusAdd(aneLiveSurfaces, -1);
  free(bytes);
  [super dealloc];
}

@end

ANE_DOUBLE_EXPORT int32_t CVPixelBufferCreate(void* allocator, size_t width, size_t height,
                                              uint32_t format, NSDictionary* attributes,
                                              PixelBuffer** result) {
  if (allocator || !result) return invalidArgument;
  if (format != oneComponent16Half) return invalidPixelFormat;
  if (width == 0 || height == 0) return invalidSize;
  PixelBuffer* buffer = *result = [PixelBuffer new];
  buffer->width = width;
  buffer->height = height;
  buffer->rowBytes = paddedRow(2 * width);
  buffer->bytes = unsetMemory(buffer->rowBytes * height);
  buffer->hasSurface = [attributes objectForKey:kCVPixelBufferIOSurfacePropertiesKey] != nil;
  if (buffer->hasSurface) censusAdd(aneLiveSurfaces, 1);
  return success;
}

ANE_DOUBLE_EXPORT void CVPixelBufferRelease(PixelBuffer* buffer) { [buffer release]; }

ANE_DOUBLE_EXPORT int32_t CVPixelBufferLockBaseAddress(PixelBuffer* buffer, uint64_t flags) {
  ++*(flags & readOnly ? &buffer->readLocks : &buffer->writeLocks);
  return success;
}

/// The flags must be those of the lock.
ANE_DOUBLE_EXPORT int32_t CVPixelBufferUnlockBaseAddress(PixelBuffer* buffer, uint64_t flags) {
  int* locks = flags & readOnly ? &buffer->readLocks : &buffer->writeLocks;
  if (*locks == 0) return invalidArgument;
  --*locks;
  return success;
}

ANE_DOUBLE_EXPORT void* CVPixelBufferGetBaseAddress(PixelBuffer* buffer) {
  return buffer->readLocks || buffer->writeLocks ? buffer->bytes : NULL;
}

ANE_DOUBLE_EXPORT size_t CVPixelBufferGetBytesPerRow(PixelBuffer* buffer) {
  return buffer->rowBytes;
}
