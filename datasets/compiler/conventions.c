// Each calling convention, with values live across its calls on both sides.
#include "../features/pressure.h"

#define CONVENTION(name)                                                                           \
    APART __attribute__((weak, name)) word name##_callee(word seed, word b, word c,      \
                                                         word d, word e, word f, word g, word h) { \
        DECLARE STIR FOLD return seed + b + c + d + e + f + g + h;                       \
    }                                                                                              \
    APART word name##_caller(word seed) {                                                          \
        DECLARE                                                                                    \
        for (int round = 0; round < 3; round++) {                                                  \
            seed += name##_callee(seed, word_b, word_c, word_d, word_e, word_f, word_g, 7);\
            STIR                                                                                   \
        }                                                                                          \
        FOLD return seed;                                                                          \
    }

#if defined(__x86_64__)
#define ALL(each) each(preserve_most) each(preserve_all) each(preserve_none) each(swiftcall)       \
    each(swiftasynccall) each(ms_abi) each(regcall) each(vectorcall) each(intel_ocl_bicc)
#elif defined(__aarch64__)
// Clang's own build of preserve_all fails LLVM's verifier here, for the size of its frame.
#define ALL(each) each(preserve_most) each(preserve_none) each(swiftcall)                          \
    each(swiftasynccall) each(ms_abi) each(aarch64_vector_pcs)
#elif defined(__arm__)
#define ALL(each) each(swiftcall)
#else
#define ALL(each) each(riscv_vector_cc)
#endif

ALL(CONVENTION)

#define TRY(name) SHOW(name##_caller(1));

int main(void) { ALL(TRY) }
