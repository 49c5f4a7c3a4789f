#include "blocks.h"

#include <stdlib.h>
#include <string.h>

#include "census.h"

enum { blockHasHelpers = 1 << 25 };

struct Block* copyBlock(const struct Block* block) {
  struct Block* copy = malloc(block->descriptor->size);
  memcpy(copy, block, block->descriptor->size);
  if (block->flags & blockHasHelpers) block->descriptor->copy(copy, block);
  censusAdd(aneLiveObjects, 1);
  return copy;
}

void releaseBlock(struct Block* copy) {
  if (copy->flags & blockHasHelpers) copy->descriptor->dispose(copy);
  free(copy);
  censusAdd(aneLiveObjects, -1);
}
