// AArch64 only. Structure loads, structure stores and table look-ups need tuples of consecutive
// registers; here the tuples are permuted, partly rewritten and carried round loops.
#include "neon.h"

#include <arm_neon.h>

void rgb_to_bgra(const uint8_t *in, uint8_t *out, size_t pixels) {
    for (size_t i = 0; i < pixels; i += 16) {
        const uint8x16x3_t rgb = vld3q_u8(in + 3 * i);
        const uint8x16x4_t bgra = {{rgb.val[2], rgb.val[1], rgb.val[0], vdupq_n_u8(255)}};
        vst4q_u8(out + 4 * i, bgra);
    }
}

// Writes (grey, brightest channel) pairs.
void rgb_to_grey(const uint8_t *in, uint8_t *out, size_t pixels) {
    for (size_t i = 0; i < pixels; i += 8) {
        const uint8x8x3_t rgb = vld3_u8(in + 3 * i);
        uint16x8_t sum = vmull_u8(rgb.val[0], vdup_n_u8(77));
        sum = vmlal_u8(sum, rgb.val[1], vdup_n_u8(150));
        sum = vmlal_u8(sum, rgb.val[2], vdup_n_u8(29));
        const uint8x8_t brightest = vmax_u8(rgb.val[0], vmax_u8(rgb.val[1], rgb.val[2]));
        vst2_u8(out + 2 * i, ((uint8x8x2_t){{vshrn_n_u16(sum, 8), brightest}}));
    }
}

ALWAYS_INLINE uint8x16_t scale(uint8x16_t value, uint8x16_t fraction) {
    const uint16x8_t low = vmull_u8(vget_low_u8(value), vget_low_u8(fraction));
    return vshrn_high_n_u16(vshrn_n_u16(low, 8), vmull_high_u8(value, fraction), 8);
}

// Premultiplied "over", from the bottom layer up.
void rgba_composite(const uint8_t *layers, size_t layer_count, uint8_t *out, size_t pixels) {
    for (size_t i = 0; i < pixels; i += 16) {
        uint8x16x4_t below = vld4q_u8(layers + 4 * i);
        for (size_t layer = 1; layer < layer_count; layer++) {
            const uint8x16x4_t above = vld4q_u8(layers + 4 * (layer * pixels + i));
            const uint8x16_t clear = vmvnq_u8(above.val[3]);
            for (int c = 0; c < 4; c++)
                below.val[c] = vqaddq_u8(above.val[c], scale(below.val[c], clear));
        }
        vst4q_u8(out + 4 * i, below);
    }
}

// Subtracts from each pixel the one before it, so the previous tuple outlives the next load.
void rgb_row_delta(const uint8_t *in, uint8_t *out, size_t pixels) {
    uint8x16x3_t previous = {0};
    for (size_t i = 0; i < pixels; i += 16) {
        const uint8x16x3_t current = vld3q_u8(in + 3 * i);
        uint8x16x3_t delta;
        for (int c = 0; c < 3; c++)
            delta.val[c] = vsubq_u8(current.val[c], vextq_u8(previous.val[c], current.val[c], 15));
        vst3q_u8(out + 3 * i, delta);
        previous = current;
    }
}

// A tuple is live across a call, and one of its lanes is stored unchanged.
void rgba_map_rows(const uint8_t *in, uint8_t *out, size_t pixels, uint8_t (*gain)(size_t)) {
    for (size_t i = 0; i < pixels; i += 16) {
        uint8x16x4_t rgba = vld4q_u8(in + 4 * i);
        const uint8x16_t fraction = vdupq_n_u8(gain(i / 16));
        for (int c = 0; c < 3; c++) rgba.val[c] = scale(rgba.val[c], fraction);
        vst4q_u8(out + 4 * i, rgba);
    }
}

// The table fills half of the register file.
void substitute(const uint8_t table[256], uint8_t *data, size_t bytes) {
    uint8x16x4_t part[4];
    for (int k = 0; k < 4; k++) part[k] = vld1q_u8_x4(table + 64 * k);
    for (size_t i = 0; i < bytes; i += 16) {
        const uint8x16_t index = vld1q_u8(data + i);
        uint8x16_t value = vqtbl4q_u8(part[0], index);
        for (int k = 1; k < 4; k++)
            value = vqtbx4q_u8(value, part[k], vsubq_u8(index, vdupq_n_u8(64 * k)));
        vst1q_u8(data + i, value);
    }
}

void base64_encode(const uint8_t *in, uint8_t *out, size_t triples) {
    static const uint8_t ALPHABET[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8x16x4_t table = vld1q_u8_x4(ALPHABET);
    for (size_t i = 0; i < triples; i += 16) {
        const uint8x16x3_t bytes = vld3q_u8(in + 3 * i);
        uint8x16x4_t digits = {{
            vshrq_n_u8(bytes.val[0], 2),
            vsliq_n_u8(vshrq_n_u8(bytes.val[1], 4), bytes.val[0], 4),
            vsliq_n_u8(vshrq_n_u8(bytes.val[2], 6), bytes.val[1], 2),
            bytes.val[2],
        }};
        for (int k = 0; k < 4; k++)
            digits.val[k] = vqtbl4q_u8(table, vandq_u8(digits.val[k], vdupq_n_u8(63)));
        vst4q_u8(out + 4 * i, digits);
    }
}

// Each round's results are the next round's table. The exponent is at least one.
void permutation_power32(const uint8_t permutation[32], uint8_t out[32], unsigned exponent) {
    const uint8x16x2_t step = vld1q_u8_x2(permutation);
    uint8x16x2_t power = step;
    while (exponent-- > 1)
        power = (uint8x16x2_t){{vqtbl2q_u8(power, step.val[0]), vqtbl2q_u8(power, step.val[1])}};
    vst1q_u8_x2(out, power);
}

ALWAYS_INLINE uint8x16x4_t compose(uint8x16x4_t outer, uint8x16x4_t inner) {
    for (int k = 0; k < 4; k++) inner.val[k] = vqtbl4q_u8(outer, inner.val[k]);
    return inner;
}

// By repeated squaring. The exponent is at least one.
void permutation_power64(const uint8_t permutation[64], uint8_t out[64], unsigned exponent) {
    uint8x16x4_t square = vld1q_u8_x4(permutation), power = square;
    for (exponent--; exponent > 0; exponent >>= 1) {
        if (exponent & 1) power = compose(power, square);
        square = compose(square, square);
    }
    vst1q_u8_x4(out, power);
}

void complex_rotate(float *data, const float *factor, size_t numbers, int steps) {
    for (size_t i = 0; i < numbers; i += 4) {
        const float32x4x2_t w = vld2q_f32(factor + 2 * i);
        float32x4x2_t z = vld2q_f32(data + 2 * i);
        for (int step = 0; step < steps; step++)
            z = (float32x4x2_t){{vfmsq_f32(z.val[0] * w.val[0], z.val[1], w.val[1]),
                                 vfmaq_f32(z.val[0] * w.val[1], z.val[1], w.val[0])}};
        vst2q_f32(data + 2 * i, z);
    }
}

void quaternion_chain(const float *in, float out[16], size_t quaternions) {
    float32x4x4_t product = vld4q_f32(in);
    for (size_t i = 4; i < quaternions; i += 4) {
        const float32x4x4_t next = vld4q_f32(in + 4 * i), last = product;
        const float32x4_t *a = last.val, *b = next.val;
        product.val[0] = a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3];
        product.val[1] = a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2];
        product.val[2] = a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1];
        product.val[3] = a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0];
    }
    vst4q_f32(out, product);
}

// ld4 and st4 transpose, so the tuples hold columns.
void matrix_powers(const uint32_t m[16], uint32_t *out, int steps) {
    const uint32x4x4_t base = vld4q_u32(m);
    uint32x4x4_t power = base;
    for (; steps > 0; steps--, out += 16) {
        vst4q_u32(out, power);
        const uint32x4x4_t last = power;
        for (int j = 0; j < 4; j++) {
            uint32x4_t column = vmulq_laneq_u32(last.val[0], base.val[j], 0);
            column = vmlaq_laneq_u32(column, last.val[1], base.val[j], 1);
            column = vmlaq_laneq_u32(column, last.val[2], base.val[j], 2);
            power.val[j] = vmlaq_laneq_u32(column, last.val[3], base.val[j], 3);
        }
    }
}

// A load into one lane reads and writes the whole tuple.
void gather_sum(const float *points, const uint32_t *index, size_t indices, float out[3]) {
    float32x4x3_t sum = {0};
    for (size_t i = 0; i < indices; i += 4) {
        float32x4x3_t xyz = vld3q_dup_f32(points + 3 * index[i]);
        xyz = vld3q_lane_f32(points + 3 * index[i + 1], xyz, 1);
        xyz = vld3q_lane_f32(points + 3 * index[i + 2], xyz, 2);
        xyz = vld3q_lane_f32(points + 3 * index[i + 3], xyz, 3);
        for (int c = 0; c < 3; c++) sum.val[c] += xyz.val[c];
    }
    for (int c = 0; c < 3; c++) sum.val[c] = vdupq_n_f32(vaddvq_f32(sum.val[c]));
    vst3q_lane_f32(out, sum, 0);
}
