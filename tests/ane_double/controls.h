// What the double exports beyond Apple's interface, for tests to find with dlsym.
#pragma once

#define ANE_DOUBLE_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// All but the last count what exists now, and must be zero when the process exits.
enum AneCounter {
  aneLiveObjects,  ///< Models, requests and surface objects.
  aneLiveSurfaces,
  aneLoadedPrograms,
  aneOpenPools,
  aneCompilations,
};

ANE_DOUBLE_EXPORT long aneDoubleCount(enum AneCounter counter);

/// Every program that the daemon has cached fails to load from now on, until it is purged.
ANE_DOUBLE_EXPORT void aneDoubleSpoilCache(void);

#ifdef __cplusplus
}
#endif
