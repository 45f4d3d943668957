// Shared by the CPU programs.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Keeps a call in place, as if the callee were in another file, so that the caller has values
// live across it.
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define SWAP(type, a, b) \
    do { \
        type swapped = (a); \
        (a) = (b); \
        (b) = swapped; \
    } while (0)

ALWAYS_INLINE size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
