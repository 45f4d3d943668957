// Enough live values to fill every register of the CPUs that we run on.
#include <stdint.h>
#include <stdio.h>

typedef uint64_t word;

#define APART __attribute__((noinline))

// A call that the optimiser cannot see through.
APART __attribute__((weak)) word scramble(word x) {
    return (x ^ x >> 29) * 0x9e3779b97f4a7c15u + 1;
}

#define EACH(step)                                                                                 \
    step(a, b) step(b, c) step(c, d) step(d, e) step(e, f) step(f, g) step(g, h) step(h, i)        \
    step(i, j) step(j, k) step(k, l) step(l, m) step(m, n) step(n, o) step(o, p) step(p, a)

#define DECLARE_ONE(x, y)                                                                          \
    word word_##x = seed = scramble(seed);                                                         \
    double real_##x = (double)(seed >> 50);
#define STIR_ONE(x, y)                                                                             \
    word_##x += word_##y >> 3 ^ seed;                                                              \
    real_##x = (real_##x + real_##y) / 2;
#define FOLD_ONE(x, y) seed = seed * 31 + word_##x + (word)real_##x;

// Each of these works on a variable named `seed`.
#define DECLARE EACH(DECLARE_ONE)
#define STIR EACH(STIR_ONE)
#define FOLD EACH(FOLD_ONE)

#define SHOW(call) printf("%s = %016llx\n", #call, (unsigned long long)(call))
