// The double's IOSurface.
#pragma once

#include <stdbool.h>

#include "daemon.h"

/// Named and left incomplete as Apple has it, since both show in type encodings.
typedef struct __IOSurface* IOSurfaceRef;

void retainSurface(IOSurfaceRef surface);
void releaseSurface(IOSurfaceRef surface);
bool isLocked(IOSurfaceRef surface);
/// The memory as the device sees it, with no need of a lock.
struct DaemonBuffer bufferOf(IOSurfaceRef surface, long symbol);
