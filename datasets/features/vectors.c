#include "pressure.h"

typedef uint32_t words __attribute__((vector_size(32)));
typedef float reals __attribute__((vector_size(32)));

#define DECLARE_VECTOR(x, y)                                                                       \
    words words_##x = (words){1, 3, 5, 7, 9, 11, 13, 15} * (uint32_t)(seed = scramble(seed));      \
    reals reals_##x = __builtin_convertvector(words_##x >> 20, reals);
#define STIR_VECTOR(x, y)                                                                          \
    words_##x += __builtin_shufflevector(words_##x, words_##y, 9, 0, 15, 2, 7, 12, 5, 10) >> 1;    \
    reals_##x = (reals_##x + __builtin_shufflevector(reals_##y, reals_##y, 7, 6, 5, 4, 3, 2, 1, 0)) / 2;
#define FOLD_VECTOR(x, y) sum = sum * 31 + words_##x + __builtin_convertvector(reals_##x, words);

APART word across_calls(word seed, int rounds) {
    EACH(DECLARE_VECTOR)
    while (rounds--) {
        EACH(STIR_VECTOR)
        words_a ^= (uint32_t)scramble(words_b[5]);
        reals_c[0] = reals_d[6];
    }
    words sum = {0};
    EACH(FOLD_VECTOR)
    for (int at = 0; at < 8; at++) seed = scramble(seed + sum[at]);
    return seed;
}

// Left to the vectoriser.
APART word filter(const uint8_t *pixels, uint16_t *out, int count) {
    uint32_t sum = 0;
    for (int at = 0; at < count; at++) {
        out[at] = pixels[3 * at] * 77 + pixels[3 * at + 1] * 150 + pixels[3 * at + 2] * 29;
        sum += out[at] >> 3;
    }
    return sum;
}

int main(int count, char **arguments) {
    static uint8_t pixels[3 * 203];
    static uint16_t out[203];
    for (int at = 0; at < 3 * 203; at++) pixels[at] = scramble(at) >> 30;
    SHOW(across_calls(1, 9));
    SHOW(filter(pixels, out, 202 + count));
}
