// The command's own `new` and `delete`. A graph is millions of small objects, and the C library
// takes a third of a compile to keep track of them. Here each size has a free list, which is filled
// from one stretch of address space. The library is not affected, and leaves this to its user.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include <sys/mman.h>
#include <sys/resource.h>

#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace {

constexpr std::size_t grain = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
constexpr std::size_t largestSmall = 1024;
/// Long enough for the processor to prefetch along a list of ops. One of each size still fits in
/// the small pages.
constexpr std::size_t slabBytes = 32 << 10;
constexpr std::size_t regionBytes = std::size_t{4} << 30;

/// Set before any thread starts. If there is none, or it runs out, `malloc` takes over.
std::byte* region = nullptr;
std::atomic<std::size_t> slabsTaken = 0;
/// The size of each slab's blocks, in grains.
std::uint8_t grainsOfSlab[regionBytes / slabBytes];

struct Block {
  Block* next;
};

/// A thread's blocks of one size. Those that it frees are its own, whoever made them.
struct Stock {
  Block* freed;
  std::byte* unused;
  std::byte* end;
};
constinit thread_local Stock stocks[largestSmall / grain + 1]{};

const bool isSetUp = [] {
#if defined(__GLIBC__)
  // Tensors come and go at every op, and memory that is given back must be faulted in again.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};  // The whole region would count against it.
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
  }
  void* const start = mmap(nullptr, regionBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return false;
  region = static_cast<std::byte*>(start);
#if defined(MADV_HUGEPAGE)
  // Clearing a huge page takes longer than checking a small file, so the start has small ones.
  constexpr std::size_t smallPages = 2 << 20;
  madvise(region + smallPages, regionBytes - smallPages, MADV_HUGEPAGE);
#endif
  return true;
}();

void* takeSmall(std::size_t grains) {
  Stock& stock = stocks[grains];
  if (Block* block = stock.freed) {
    stock.freed = block->next;
    __builtin_prefetch(stock.freed, 1);
    return block;
  }
  const std::size_t size = grains * grain;
  if (stock.unused == stock.end) {
    const std::size_t slab = isSetUp ? slabsTaken++ : std::size(grainsOfSlab);
    if (slab >= std::size(grainsOfSlab)) return std::malloc(size);
    grainsOfSlab[slab] = grains;
    stock.unused = region + slab * slabBytes;
    stock.end = stock.unused + slabBytes / size * size;
  }
  stock.unused += size;
  return stock.unused - size;
}

}  // namespace

void* operator new(std::size_t size) {
  void* const memory = size > largestSmall
                           ? std::malloc(size)
                           : takeSmall((std::max<std::size_t>(size, 1) + grain - 1) / grain);
  if (!memory) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(region);
  if (!region || offset >= regionBytes) return std::free(memory);
  Stock& stock = stocks[grainsOfSlab[offset / slabBytes]];
  stock.freed = new (memory) Block{stock.freed};
}

void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
