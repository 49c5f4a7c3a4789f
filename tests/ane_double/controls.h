// What the double exports beyond Apple's interface, for tests to find with dlsym.
#pragma once

#define ANE_DOUBLE_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// All but the last two count what exists now, and must be zero when the process exits.
enum AneCounter {
  aneLiveObjects,  ///< Models, requests and surface objects.
  aneLiveSurfaces,
  aneLoadedPrograms,
  aneOpenPools,
  aneHungCalls,  ///< While there is one, it may hold anything.
  aneLoads,
  aneCompilations,
};

ANE_DOUBLE_EXPORT long aneDoubleCount(enum AneCounter counter);

/// Every program that the daemon has cached fails to load from now on, until it is purged.
ANE_DOUBLE_EXPORT void aneDoubleSpoilCache(void);
ANE_DOUBLE_EXPORT void aneDoubleEmptyCache(void);
ANE_DOUBLE_EXPORT long aneDoubleCachedPrograms(void);

/// An MTLSharedEvent at 0, which the caller releases. One that is wrapped has no `eventPort`.
ANE_DOUBLE_EXPORT void* aneDoubleMakeEvent(int isWrapped);

/// Replaces the faults with a list such as "slots=2,no-memory=1", which starts as the value of
/// MILANE_ANE_DOUBLE_FAULTS. docs/testing.md has the names.
ANE_DOUBLE_EXPORT void aneDoubleInject(const char* list);

#ifdef __cplusplus
}
#endif
