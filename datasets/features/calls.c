#include "pressure.h"
#include <stdarg.h>

APART word variadic(word seed, const char *kinds, ...) {
    va_list rest, again;
    va_start(rest, kinds);
    va_copy(again, rest);
    DECLARE
    for (; *kinds; kinds++) {
        seed = scramble(seed) + (*kinds == 'w' ? va_arg(rest, word) : (word)va_arg(rest, double));
        STIR
    }
    seed += va_arg(again, word);
    va_end(again);
    va_end(rest);
    FOLD
    return seed;
}

#define PAIR(x, y) , word_##x, real_##x

APART word calls_variadic(word seed) {
    DECLARE
    seed = variadic(seed, "wdwdwdwdwdwdwdwdwdwdwdwdwdwdwdwd" EACH(PAIR));
    STIR FOLD
    return seed;
}

#define PARAMETERS(x, y) , word word_##x, double real_##x

APART __attribute__((weak)) word many_arguments(word seed, int depth EACH(PARAMETERS)) {
    STIR
    if (depth) seed = many_arguments(scramble(seed), depth - 1 EACH(PAIR));
    FOLD
    return seed;
}

APART __attribute__((weak)) word tail_call(word seed, int depth EACH(PARAMETERS)) {
    STIR
    return many_arguments(seed, depth EACH(PAIR));
}

struct mixed {
    word whole;
    double real;
};

struct large {
    word words[9];
};

APART __attribute__((weak)) struct mixed by_value(struct large large, struct mixed mixed) {
    return (struct mixed){mixed.whole ^ large.words[mixed.whole % 9], mixed.real / 4};
}

_Thread_local word counter = 5;
word (*volatile indirect)(word) = scramble;

APART word passes_structures(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        struct large large = {{word_a, word_b, word_c, 4, word_e, word_f, 7, word_h, counter++}};
        struct mixed result = by_value(large, (struct mixed){indirect(seed), real_c});
        seed = result.whole + (word)result.real;
        STIR
    }
    seed = tail_call(seed, 3 EACH(PAIR));
    FOLD
    return seed;
}

int main(void) {
    SHOW(calls_variadic(1));
    SHOW(passes_structures(2, 9));
}
