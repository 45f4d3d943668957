#pragma once
#include "common.h"

// Every count is a multiple of 16, in the unit that its name gives.
void rgb_to_bgra(const uint8_t *in, uint8_t *out, size_t pixels);
void rgb_to_grey(const uint8_t *in, uint8_t *out, size_t pixels);
void rgba_composite(const uint8_t *layers, size_t layer_count, uint8_t *out, size_t pixels);
void rgb_row_delta(const uint8_t *in, uint8_t *out, size_t pixels);
void rgba_map_rows(const uint8_t *in, uint8_t *out, size_t pixels, uint8_t (*gain)(size_t));
void substitute(const uint8_t table[256], uint8_t *data, size_t bytes);
void base64_encode(const uint8_t *in, uint8_t *out, size_t triples);
void permutation_power32(const uint8_t permutation[32], uint8_t out[32], unsigned exponent);
void permutation_power64(const uint8_t permutation[64], uint8_t out[64], unsigned exponent);
// Multiplies interleaved complex numbers by `factor`, `steps` times.
void complex_rotate(float *data, const float *factor, size_t numbers, int steps);
// Each of four lanes is the product of every fourth quaternion (w, x, y, z).
void quaternion_chain(const float *in, float out[16], size_t quaternions);
// Writes the powers 1 to `steps` of a row-major 4 by 4 matrix.
void matrix_powers(const uint32_t m[16], uint32_t *out, int steps);
// Sums (x, y, z) points gathered by index, four at a time.
void gather_sum(const float *points, const uint32_t *index, size_t indices, float out[3]);
