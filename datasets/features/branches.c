#include "pressure.h"

#define SWAP(x, y)                                                                                 \
    do {                                                                                           \
        word saved = x;                                                                            \
        x = y;                                                                                     \
        y = saved;                                                                                 \
    } while (0)

APART word jump_table(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        switch ((seed = seed * 5 + word_a + 1) >> 20 & 15) {
        case 0: SWAP(word_a, word_b); // Falls through.
        case 1: word_c += word_d; continue;
        case 2: word_e = scramble(word_f); break;
        case 3: SWAP(word_g, word_h); SWAP(word_h, word_i); continue;
        case 4: real_a = real_b; // Falls through.
        case 5:
        case 6: word_j = word_k; break;
        case 7: word_l = 77; real_c = 0; continue;
        case 8: continue;
        case 9: word_m ^= word_n + word_o * word_p; continue;
        default: break;
        }
        STIR
    }
    FOLD
    return seed;
}

// Every label can follow every other, and no edge between them can be split.
APART word computed_goto(word seed, int rounds) {
    static void *const labels[] = {&&swap, &&call, &&stir, &&copy, &&rotate};
#define NEXT goto *(rounds-- ? labels[((seed = seed * 5 + word_b + 1) >> 20) % 5] : &&done)
    DECLARE
    NEXT;
swap:
    SWAP(word_a, word_b);
    NEXT;
call:
    word_c = scramble(word_d);
    if (word_c & 1) goto copy;
    NEXT;
stir:
    STIR
copy:
    word_e = word_f++;
    real_a = real_d;
    NEXT;
rotate:
    SWAP(word_g, word_h);
    SWAP(word_h, word_i);
    NEXT;
done:
    FOLD
    return seed;
}

int main(void) {
    SHOW(jump_table(1, 300));
    SHOW(computed_goto(2, 300));
}
