// Autorelease pools as functions, which GCC's runtime lacks.
#import <Foundation/NSAutoreleasePool.h>

#include "census.h"

ANE_DOUBLE_EXPORT void* objc_autoreleasePoolPush(void) {
  censusAdd(aneOpenPools, 1);
  // GNUstep's +new fills in two method pointers without a lock, and another thread can call a null.
  return [[NSAutoreleasePool alloc] init];
}

ANE_DOUBLE_EXPORT void objc_autoreleasePoolPop(void* pool) {
  [(NSAutoreleasePool*)pool release];
  censusAdd(aneOpenPools, -1);
}
