#include "census.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

static atomic_long counts[aneCompilations + 1];

void censusAdd(enum AneCounter counter, long change) { counts[counter] += change; }

long aneDoubleCount(enum AneCounter counter) { return counts[counter]; }

/// Runs after the program's own static objects have been destroyed.
__attribute__((destructor)) static void failOnLeaks(void) {
  const long objects = counts[aneLiveObjects];
  const long surfaces = counts[aneLiveSurfaces];
  const long programs = counts[aneLoadedPrograms];
  const long pools = counts[aneOpenPools];
  if (counts[aneHungCalls] || (!objects && !surfaces && !programs && !pools)) return;
  fprintf(stderr,
          "ANE test double: leaked objects: %ld, surfaces: %ld, loaded programs: %ld, pools: %ld\n",
          objects, surfaces, programs, pools);
  fflush(NULL);
  _exit(EX_SOFTWARE);
}
