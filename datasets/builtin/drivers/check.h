// Shared by the drivers. They print integers only, so that the output does not depend on whether
// the CPU fuses multiplies and adds.
#pragma once
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE_NAME__, __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)

#define CHECK_NEAR(a, b, tolerance) CHECK(fabs((double)(a) - (b)) <= (tolerance))

static inline uint32_t random32(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 32;
}

// A whole number from -limit to limit.
static inline int random_within(int limit) { return (int)(random32() % (2 * limit + 1)) - limit; }

static inline void random_bytes(void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = random32() >> 24;
}

static inline uint32_t checksum(const void *bytes, size_t size) {
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < size; i++) sum = (sum ^ ((const uint8_t *)bytes)[i]) * 16777619;
    return sum;
}
