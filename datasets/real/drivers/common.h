// What every driver in C or C++ needs: rounds, repeatable random numbers, checks and digests.
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// How often to do the work: the program's argument, or once. Memory is then kept from one round to
// the next, or the kernel would spend up to a fifth of the time on mapping it again.
static inline int rounds(int argc, char **argv) {
    if (argc < 2) return 1;
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    return atoi(argv[1]);
}

static inline uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

static inline void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

// FNV-1a.
static inline uint32_t digest(const void *data, size_t size) {
    uint32_t sum = 2166136261u;
    for (size_t at = 0; at < size; at++) sum = (sum ^ ((const unsigned char *)data)[at]) * 16777619u;
    return sum;
}

// All of standard input.
static inline const char *read_script(void) {
    static char script[1 << 16];
    require(fread(script, 1, sizeof script, stdin) < sizeof script, "the script fits");
    return script;
}
