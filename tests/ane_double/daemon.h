// What Apple's daemon does for the framework: compiling, caching, loading and evaluating. This is
// the C face that the C++ half of the double shows to the Objective-C half.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DaemonProgram;

struct DaemonBuffer {
  long symbol;
  void* bytes;
  size_t size;
};

struct DaemonBuffers {
  const struct DaemonBuffer* items;
  size_t count;
};

/// False once the budget of compiles, if a test has set one, is spent. The next call
/// crashes the process.
bool daemonMayCompile(void);
/// Caches the program under `key`. Returns null, or the class of the failure.
const char* daemonCompile(const char* key, const char* milFile);
/// The same answer, with nothing cached.
const char* daemonRefusal(const char* milFile);
bool daemonHas(const char* key);
void daemonPurge(const char* key);

/// False if the device is full.
bool daemonTakeSlot(void);
void daemonFreeSlot(void);

/// Null if nothing that loads is cached under `key`.
struct DaemonProgram* daemonLoad(const char* key);
void daemonUnload(struct DaemonProgram* program);

/// The model's `modelAttributes`, as JSON.
const char* daemonAttributes(const struct DaemonProgram* program);
/// False unless each port has one buffer, and that is large enough.
bool daemonEvaluate(const struct DaemonProgram* program, long procedure,
                    struct DaemonBuffers inputs, struct DaemonBuffers outputs);

#ifdef __cplusplus
}
#endif
