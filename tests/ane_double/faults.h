// The failures and oddities that a test has asked the double for. See aneDoubleInject.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Whether to fail this call. Counts down a fault that was given a number of times.
bool faultStrikes(const char* name);
/// Whether `name=value` was given.
bool faultIs(const char* name, const char* value);
/// Returns only when `hang=call` is not, or no longer, among the faults.
void hangIfAsked(const char* call);
long faultNumber(const char* name, long byDefault);

#ifdef __cplusplus
}
#endif
