// A compile makes and frees millions of small objects, which mimalloc does in less time.
#include <mimalloc-new-delete.h>
