// Counts what the caller holds. A process that exits holding anything is made to fail.
#pragma once

#include "controls.h"

#ifdef __cplusplus
extern "C" {
#endif

void censusAdd(enum AneCounter counter, long change);

#ifdef __cplusplus
}
#endif
