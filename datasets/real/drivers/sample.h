// Test data and reporting for the drivers of the compressors.
#include "common.h"

enum { SAMPLE_BYTES = 1 << 17, PACKED_BYTES = 2 * SAMPLE_BYTES };

static unsigned char sample[SAMPLE_BYTES], packed[PACKED_BYTES], unpacked[SAMPLE_BYTES];

// Words of skewed frequency, with counters, runs, far repeats and noise between them.
static void make_sample(void) {
    static char words[512][12];
    for (int word = 0; word < 512; word++)
        for (int at = 2 + next_random() % 8; at >= 0; at--)
            words[word][at] = 'a' + next_random() % 26;
    for (size_t at = 0; at < SAMPLE_BYTES;) {
        char piece[300];
        uint32_t kind = next_random() % 400, size = 1 + next_random() % 256;
        if (kind == 0) {
            memset(piece, (int)size, size);
        } else if (kind == 1) {
            for (uint32_t i = 0; i < size; i++) piece[i] = (char)next_random();
        } else if (kind < 6 && at > size) {
            memcpy(piece, sample + next_random() % (at - size), size);
        } else if (kind < 40) {
            size = sprintf(piece, "%zu,\n", at / 7);
        } else {
            uint32_t among = 1 + next_random() % 512;
            size = sprintf(piece, "%s ", words[next_random() % among]);
        }
        for (uint32_t i = 0; i < size && at < SAMPLE_BYTES; i++) sample[at++] = piece[i];
    }
}

// Sees that the round trip gave the sample back, and prints a digest of the packed form.
static void report(const char *mode, int level, size_t packed_size, size_t unpacked_size) {
    require(packed_size < SAMPLE_BYTES, "the sample shrinks");
    require(unpacked_size == SAMPLE_BYTES && !memcmp(sample, unpacked, SAMPLE_BYTES), "round trip");
    printf("%s %d: %zu bytes, digest %08x\n", mode, level, packed_size, digest(packed, packed_size));
    memset(unpacked, 0, SAMPLE_BYTES);
}
