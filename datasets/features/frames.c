#include "pressure.h"
#include <alloca.h>

APART __attribute__((weak)) word fill(word *to, word count, word alignment, word seed) {
    for (word at = 0; at < count; at++) to[at] = seed = scramble(seed);
    return seed + (uintptr_t)to % alignment;
}

APART word with_alloca(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        word count = 1 + seed % 9, *block = alloca(count * sizeof(word));
        seed = fill(block, count, 8, seed) + block[count / 2];
        STIR
    }
    FOLD
    return seed;
}

APART word over_aligned(word seed, int rounds) {
    _Alignas(128) word local[8];
    DECLARE
    while (rounds--) {
        seed = fill(local, 8, 128, seed) + local[seed % 8];
        STIR
    }
    FOLD
    return seed;
}

// Needs a base pointer as well as a frame pointer.
APART word over_aligned_with_array(word seed, int rounds) {
    _Alignas(64) word local[8];
    DECLARE
    while (rounds--) {
        word count = 1 + seed % 13, array[count];
        seed = fill(array, count, 8, seed) + fill(local, 8, 64, seed);
        STIR
        seed += array[0] ^ local[7];
    }
    FOLD
    return seed;
}

APART word large_frame(word seed, int rounds) {
    word large[9000];
    DECLARE
    while (rounds--) {
        seed = fill(large, 9000, 8, seed) + large[seed % 9000];
        STIR
    }
    FOLD
    return seed;
}

APART word large_frame_with_array(word seed, int rounds) {
    word large[700];
    DECLARE
    while (rounds--) {
        word count = 1 + seed % 5, array[count];
        seed = fill(large, 700, 8, seed) + fill(array, count, 8, seed);
        STIR
        seed += large[699] - array[0];
    }
    FOLD
    return seed;
}

struct __attribute__((packed)) skewed {
    char tag;
    word first, second;
};

APART __attribute__((weak)) word read_skewed(volatile struct skewed *it) {
    return it->first ^ scramble(it->second);
}

// On AArch64 one structure is reached from the address of the other, so `small` must stay between them.
APART word from_a_neighbour(word seed) {
    volatile struct skewed above;
    volatile int small = 1;
    volatile struct skewed below;
    word large[60];
    above.first = seed, above.second = ~seed, below.first = 3 * seed, below.second = 5 * seed;
    seed = fill(large, 60, 8, seed) + large[seed % 60];
    seed += read_skewed(&above) + 7 * read_skewed(&below);
    return seed + small;
}

APART word frame_address(word seed) {
    DECLARE
    seed += scramble(__builtin_frame_address(0) != __builtin_return_address(0));
    STIR FOLD
    return seed;
}

int main(void) {
    SHOW(with_alloca(1, 7));
    SHOW(over_aligned(2, 7));
    SHOW(over_aligned_with_array(3, 7));
    SHOW(large_frame(4, 3));
    SHOW(large_frame_with_array(5, 3));
    SHOW(frame_address(6));
    SHOW(from_a_neighbour(7));
}
