// Loops for the vectoriser. The last keeps more vectors live than there are registers.
#include "../features/pressure.h"

enum { COUNT = 203, ROWS = 36 };

static int32_t table[ROWS][COUNT], out[COUNT];
static uint8_t bytes[COUNT];

APART int64_t widened(const uint8_t *in, const int32_t *weights, int count) {
    int64_t sum = 0;
    for (int i = 0; i < count; i++) sum += (int64_t)in[i] * weights[i];
    return sum;
}

APART void masked(int32_t *restrict to, const int32_t *from, const uint8_t *where, int count) {
    for (int i = 0; i < count; i++)
        if (where[i] & 1) to[i] = from[i] / (where[i] | 2);
}

APART void interleaved(uint8_t *restrict to, const int32_t *from, int count) {
    for (int i = 0; i < count / 3; i++) {
        to[3 * i] = from[3 * i + 1] >> 3;
        to[3 * i + 1] = from[3 * i + 2] ^ from[3 * i];
        to[3 * i + 2] += from[3 * i];
    }
}

APART void crowded(int32_t *restrict to, int32_t (*restrict from)[COUNT], int count) {
#pragma clang loop vectorize_width(4, scalable)
    for (int i = 0; i < count; i++) {
        uint32_t row[ROWS], mix = 1;
#pragma unroll
        for (int k = 0; k < ROWS; k++) mix = (row[k] = from[k][i] * mix + k) | 1;
#pragma unroll
        for (int k = 0; k < ROWS; k++) mix = (mix ^ row[k]) * row[ROWS - 1 - k] + 1;
        to[i] += mix & 0xffff;
    }
}

int main(void) {
    word seed = 1;
    for (int i = 0; i < COUNT; i++) {
        bytes[i] = seed = scramble(seed);
        for (int k = 0; k < ROWS; k++) table[k][i] = (seed = scramble(seed)) >> 44;
    }
    volatile int count = COUNT;
    masked(out, table[1], bytes, count);
    interleaved(bytes, table[2], count);
    crowded(out, table, count);
    SHOW(widened(bytes, out, count));
}
