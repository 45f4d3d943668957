#include "pressure.h"
#include <stdatomic.h>

#define DECLARE_LONG(x, y) long double long_##x = (seed = scramble(seed)) % 1000;
#define STIR_LONG(x, y) long_##x = long_##x < long_##y ? long_##x / 3 + 7 : long_##x - long_##y / 5;
#define FOLD_LONG(x, y) seed = seed * 31 + (word)(long_##x * 1e12L);

APART word long_doubles(word seed, int rounds) {
    EACH(DECLARE_LONG)
    while (rounds--) {
        EACH(STIR_LONG)
        if (rounds % 2) long_a += scramble(seed + rounds) % 10;
    }
    EACH(FOLD_LONG)
    return seed;
}

APART word wide_integers(word seed, int rounds) {
    DECLARE
    unsigned __int128 sum = 1;
    while (rounds--) {
        sum += (unsigned __int128)word_a * word_b + (sum << word_c % 100);
        seed += (word)(sum / (word_d | 1)) + word_e % (word_f >> 40 | 1) + (word)(sum >> 64);
        STIR
    }
    FOLD
    return seed;
}

#define DECLARE_NARROW(x, y)                                                                       \
    uint8_t byte_##x = seed = scramble(seed);                                                      \
    int16_t half_##x = seed >> 20;                                                                 \
    uint32_t int_##x = seed >> 9;                                                                  \
    float float_##x = half_##x;
#define STIR_NARROW(x, y)                                                                          \
    byte_##x += (uint8_t)(half_##y >> 8) / (uint8_t)(byte_##y | 1);                                \
    half_##x ^= (int8_t)byte_##y;                                                                  \
    int_##x += int_##y >> (byte_##x & 7);                                                          \
    float_##x = (float_##x - float_##y) / 2;                                                       \
    seed += int_##x;
#define FOLD_NARROW(x, y) seed = seed * 31 + byte_##x + half_##x + int_##x + (int)float_##x;

APART word narrow_integers(word seed, int rounds) {
    EACH(DECLARE_NARROW)
    while (rounds--) {
        EACH(STIR_NARROW)
        seed = scramble(seed);
    }
    EACH(FOLD_NARROW)
    return seed;
}

_Atomic word shared = 9;
_Atomic uint8_t small = 3;

APART word atomics(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        word expected = rounds % 2 ? shared : word_a;
        seed += atomic_compare_exchange_strong(&shared, &expected, word_b) + expected;
        seed ^= atomic_fetch_xor(&shared, word_c) + atomic_fetch_add(&small, (uint8_t)word_d);
        STIR
    }
    FOLD
    return seed;
}

int main(void) {
    SHOW(long_doubles(1, 9));
    SHOW(wide_integers(2, 9));
    SHOW(narrow_integers(3, 9));
    SHOW(atomics(4, 9));
}
