// Lossy and lossless round trips of a drawn picture.
#include "common.h"
#include <src/webp/decode.h>
#include <src/webp/encode.h>

enum { SIDE = 256, STRIDE = 3 * SIDE, BYTES = SIDE * STRIDE };

static uint8_t picture[BYTES];

// Gradients, with discs that have sharp edges, and a little grain.
static void draw(void) {
    for (int at = 0; at < BYTES; at++) picture[at] = (at / STRIDE * (1 + at % 3) + at % STRIDE / 3) / 4;
    for (int disc = 0; disc < 40; disc++) {
        int column = next_random() % SIDE, row = next_random() % SIDE, radius = 4 + next_random() % 28;
        uint32_t colour = next_random();
        for (int at = 0; at < BYTES; at++) {
            int x = at % STRIDE / 3 - column, y = at / STRIDE - row;
            if (x * x + y * y < radius * radius) picture[at] = (picture[at] + (colour >> 8 * (at % 3) & 255)) / 2;
        }
    }
    for (int at = 0; at < BYTES; at++) picture[at] ^= next_random() % 8 == 0;
}

// Decodes and frees a file, and sees that its mean squared error is within a bound.
static void report(const char *mode, uint8_t *file, size_t size, long bound) {
    int width, height;
    uint8_t *decoded = WebPDecodeRGB(file, size, &width, &height);
    require(decoded && width == SIDE && height == SIDE, "decode");
    long error = 0;
    for (int at = 0; at < BYTES; at++) error += (decoded[at] - picture[at]) * (decoded[at] - picture[at]);
    require(error <= bound * BYTES, "the picture survives");
    printf("%s: %zu bytes, digest %08x, error %ld\n", mode, size, digest(file, size), error);
    WebPFree(decoded);
    WebPFree(file);
}

int main(int argc, char **argv) {
    draw();
    for (int round = rounds(argc, argv); round > 0; round--) {
        uint8_t *file;
        for (int quality = 30; quality <= 90; quality += 20) {
            size_t size = WebPEncodeRGB(picture, SIDE, SIDE, STRIDE, (float)quality, &file);
            report("lossy", file, size, 100);
        }
        size_t size = WebPEncodeLosslessRGB(picture, SIDE, SIDE, STRIDE, &file);
        report("lossless", file, size, 0);
    }
}
