// Message dispatch as Apple's runtime exports it. This cannot include <objc/runtime.h>, where GCC's
// object_getClass is inline.
#include <stdint.h>

#include "controls.h"

typedef uintptr_t Word;
typedef Word (*Implementation)(void*, void*, Word, Word, Word, Word, Word, Word, Word, Word, Word);

Implementation objc_msg_lookup(void* receiver, void* selector);

ANE_DOUBLE_EXPORT void* object_getClass(void* object) { return object ? *(void**)object : 0; }

/// Apple's jumps to the method, which takes assembly. Passing on nine words comes to the same for
/// every method that takes and returns only integers and pointers: those it lacks are ignored.
ANE_DOUBLE_EXPORT __attribute__((no_sanitize_address)) Word objc_msgSend(void* receiver,
                                                                         void* selector, Word a,
                                                                         Word b, Word c, Word d,
                                                                         Word e, Word f, Word g,
                                                                         Word h, Word i) {
  return objc_msg_lookup(receiver, selector)(receiver, selector, a, b, c, d, e, f, g, h, i);
}
