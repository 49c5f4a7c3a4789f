// The Objective-C runtime's view of methods, with those hidden or changed that a test has named.
// A caller's dlsym finds these ahead of the runtime's own.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "controls.h"
#include "faults.h"

const char* sel_getName(void* selector);
void* method_getName(void* method);

/// ISO C has no cast from dlsym's result to a function, but POSIX has.
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ANE_DOUBLE_EXPORT void* objc_getClass(const char* name) {
  return faultIs("missing-class", name) ? NULL : REAL(objc_getClass)(name);
}

ANE_DOUBLE_EXPORT void* class_getInstanceMethod(void* owner, void* selector) {
  if (selector && faultIs("missing", sel_getName(selector))) return NULL;
  return REAL(class_getInstanceMethod)(owner, selector);
}

ANE_DOUBLE_EXPORT void* class_getClassMethod(void* owner, void* selector) {
  if (selector && faultIs("missing", sel_getName(selector))) return NULL;
  return REAL(class_getClassMethod)(owner, selector);
}

ANE_DOUBLE_EXPORT const char* method_getTypeEncoding(void* method) {
  if (method && faultIs("changed", sel_getName(method_getName(method)))) return "q24@0:8d16";
  // GCC has no blocks.
  const char* name = method ? sel_getName(method_getName(method)) : "";
  if (strcmp(name, "setCompletionHandler:") == 0) return "v24@0:8@?16";
  return REAL(method_getTypeEncoding)(method);
}
