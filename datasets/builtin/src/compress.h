#pragma once
#include "common.h"

// The coders return the number of bytes written, or 0 on bad input or a full buffer.

// `out` needs room for `size + size / 64 + 16` bytes.
size_t lz_compress(const uint8_t *in, size_t size, uint8_t *out, int effort);
size_t lz_decompress(const uint8_t *in, size_t size, uint8_t *out, size_t capacity);
// `out` needs room for `2 * size + 136` bytes.
size_t huffman_encode(const uint8_t *in, size_t size, uint8_t *out);
size_t huffman_decode(const uint8_t *in, size_t size, uint8_t *out, size_t count);
// Paeth prediction of an RGB row from the row above it.
void paeth_filter(const uint8_t *row, const uint8_t *above, uint8_t *out, size_t pixels);
void paeth_restore(const uint8_t *in, const uint8_t *above, uint8_t *row, size_t pixels);
