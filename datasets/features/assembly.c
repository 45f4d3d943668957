#include "pressure.h"

#if __x86_64__
#define ADD "add %1, %0"
#define EARLY "mov $7, %0; add %1, %0; xor %2, %0"
#define LOAD "mov %1, %0"
#define IN_MEMORY "m"
#define CLOBBER "mov $-1, %%rbx; mov $-1, %%r12; mov $-1, %%rsi; pcmpeqd %%xmm3, %%xmm3"
#define CLOBBERED "rbx", "r12", "rsi", "xmm3"
#define FIXED "r8"
#define DOUBLE "addsd %0, %0"
#define IN_REAL "+x"
#define LEAVE_IF_ODD "test $1, %0; jnz %l1"
#elif __aarch64__
#define ADD "add %0, %0, %1"
#define EARLY "mov %0, #7; add %0, %0, %1; eor %0, %0, %2"
#define LOAD "ldr %0, %1"
#define IN_MEMORY "Q"
#define CLOBBER "mov x20, #-1; mov x9, #-1; mov x1, #-1; movi d8, #0"
#define CLOBBERED "x20", "x9", "x1", "d8"
#define FIXED "x10"
#define DOUBLE "fadd %d0, %d0, %d0"
#define IN_REAL "+w"
#define LEAVE_IF_ODD "tbnz %0, #0, %l1"
#else
#define ADD "add %0, %0, %1"
#define EARLY "li %0, 7; add %0, %0, %1; xor %0, %0, %2"
#define LOAD "ld %0, %1"
#define IN_MEMORY "m"
#define CLOBBER "li s2, -1; li t1, -1; li a1, -1; fmv.d.x fs0, zero"
#define CLOBBERED "s2", "t1", "a1", "fs0"
#define FIXED "a2"
#define DOUBLE "fadd.d %0, %0, %0"
#define IN_REAL "+f"
#define LEAVE_IF_ODD "andi t1, %0, 1; bnez t1, %l1"
#endif

APART word constraints(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        word in_memory = word_c, early, loaded;
        __asm__(ADD : "+r"(word_a) : "r"(word_b) : "cc");
        __asm__(EARLY : "=&r"(early) : "r"(word_d ^ seed), "r"(word_e + 1) : "cc");
        __asm__(LOAD : "=r"(loaded) : IN_MEMORY(in_memory));
        __asm__(DOUBLE : IN_REAL(real_a));
        __asm__ volatile(CLOBBER ::: CLOBBERED);
        register word fixed __asm__(FIXED) = word_f;
        __asm__(ADD : "+r"(fixed) : "r"(early) : "cc");
        seed += fixed ^ loaded;
        STIR
    }
    FOLD
    return seed;
}

APART word leaves_early(word seed, int rounds) {
    DECLARE
    while (rounds--) {
        __asm__ goto(LEAVE_IF_ODD : : "r"(word_a >> 7) : "cc", CLOBBERED : odd);
        seed = scramble(seed);
        word_b ^= word_c;
    odd:
        STIR
    }
    FOLD
    return seed;
}

int main(void) {
    SHOW(constraints(1, 9));
    SHOW(leaves_early(2, 19));
}
