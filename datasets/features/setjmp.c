#include "pressure.h"
#include <setjmp.h>

static jmp_buf escape;

APART __attribute__((weak)) word leave_if(word condition) {
    if (condition) longjmp(escape, 1);
    return 3;
}

// The outer values seem dead while the inner ones are live, so their stack slots look free.
APART word second_return(word seed, int rounds) {
    DECLARE
    if (setjmp(escape)) {
        FOLD
        return seed;
    }
    {
        word seed = scramble(rounds);
        DECLARE
        for (int round = 0; round < 5; round++) {
            seed += leave_if(round == rounds);
            STIR
        }
        FOLD
        return seed;
    }
}

APART word retries(word start) {
    volatile int attempts = 0;
    word first = scramble(start), second = scramble(first);
    setjmp(escape);
    word seed = first + attempts;
    DECLARE
    leave_if(++attempts < 4);
    STIR FOLD
    return seed ^ second;
}

int main(void) {
    SHOW(second_return(1, 3));
    SHOW(second_return(1, 9));
    SHOW(retries(2));
}
