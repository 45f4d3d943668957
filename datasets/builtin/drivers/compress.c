#include "../src/compress.h"
#include "check.h"

enum { SIZE = 400000, PIXELS = 20000 };
static uint8_t data[SIZE], packed[2 * SIZE], coded[4 * SIZE + 136], unpacked[2 * SIZE], back[SIZE];

static void round_trip(const char *name, size_t size) {
    const size_t packed_size = lz_compress(data, size, packed, 16);
    const size_t coded_size = huffman_encode(packed, packed_size, coded);
    CHECK(huffman_decode(coded, coded_size, unpacked, packed_size) == packed_size);
    CHECK(lz_decompress(unpacked, packed_size, back, size) == size && !memcmp(data, back, size));
    CHECK(lz_decompress(unpacked, packed_size, back, size - 1) == 0);
    printf("%s %zu -> %zu -> %zu %08x\n", name, size, packed_size, coded_size,
           checksum(coded, coded_size));
}

int main(void) {
    char words[300][10];
    for (size_t i = 0; i < sizeof words; i++) words[i / 10][i % 10] = 'a' + random32() % 26;
    for (size_t at = 0; at + 11 <= SIZE;) {
        const uint32_t common = 1 + random32() % 300, word = random32() % common;
        memcpy(data + at, words[word], 10);
        at += 2 + word % 9;
        data[at++] = ' ';
    }
    round_trip("text", SIZE);
    random_bytes(data, 30000);
    round_trip("noise", 30000);
    memset(data, 7, 5000);
    round_trip("run", 5000);

    // Fibonacci counts give a tree too deep for the code lengths.
    size_t size = 0;
    for (size_t symbol = 0, a = 2, b = 3; symbol < 22; symbol++, size += a, b += a, a = b - a)
        memset(data + size, symbol, a);
    const size_t coded_size = huffman_encode(data, size, coded);
    CHECK(huffman_decode(coded, coded_size, back, size) == size && !memcmp(data, back, size));
    CHECK(huffman_decode(coded, coded_size / 2, back, size) == 0);

    random_bytes(data, 6 * PIXELS);
    paeth_filter(data + 3 * PIXELS, data, packed, PIXELS);
    paeth_restore(packed, data, back, PIXELS);
    CHECK(!memcmp(back, data + 3 * PIXELS, 3 * PIXELS));
    printf("paeth %08x\n", checksum(packed, 3 * PIXELS));
}
