//go:build cgo && linux

package node

/*
#include <malloc.h>

static void free_large_blocks(void) {
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
#endif
}
*/
import "C"

// With cgo the embedded store's tables come from malloc. Unless its threshold is fixed, glibc keeps
// freed ones in each of its arenas, where no memory limit counts them.
func init() { C.free_large_blocks() }
