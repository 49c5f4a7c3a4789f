// Blocks as Clang's ABI lays them out. GCC has none.
#pragma once

struct Block {
  void* isa;
  int flags;
  int reserved;
  void (*invoke)(void);
  const struct {
    unsigned long reserved;
    unsigned long size;
    /// These two are there only with `blockHasHelpers`.
    void (*copy)(struct Block* to, const struct Block* from);
    void (*dispose)(struct Block* copy);
  }* descriptor;
};

/// `INVOKE_BLOCK(block, (bool, id), true, nil)`.
#define INVOKE_BLOCK(block, types, ...) \
  ((void (*)(struct Block*, BLOCK_TYPES types))(block)->invoke)(block, __VA_ARGS__)
#define BLOCK_TYPES(...) __VA_ARGS__

/// As Block_copy and Block_release. The census counts the copies.
struct Block* copyBlock(const struct Block* block);
void releaseBlock(struct Block* copy);
