#include "../src/neon.h"
#include "check.h"

enum { N = 1 << 16, LAYERS = 3, NUMBERS = 64 };
static uint8_t in[4 * N * LAYERS], out[4 * N];

static uint8_t gain(size_t row) { return 37 * row; }

static void check_bytes(void) {
    random_bytes(in, sizeof in);
    rgb_to_bgra(in, out, N);
    for (int i = 0; i < 4 * N; i++) CHECK(out[i] == (i % 4 == 3 ? 255 : in[i / 4 * 3 + 2 - i % 4]));
    rgb_to_grey(in, out, N);
    for (int i = 0; i < N; i++) {
        const int r = in[3 * i], g = in[3 * i + 1], b = in[3 * i + 2];
        CHECK(out[2 * i] == (77 * r + 150 * g + 29 * b) >> 8);
        CHECK(out[2 * i + 1] == fmax(r, fmax(g, b)));
    }
    rgba_composite(in, LAYERS, out, N);
    for (int i = 0; i < 4 * N; i++) {
        int value = in[i];
        for (int at = i + 4 * N; at < 4 * N * LAYERS; at += 4 * N)
            value = min_size(255, in[at] + (value * (255 - in[at | 3]) >> 8));
        CHECK(out[i] == value);
    }
    rgb_row_delta(in, out, N);
    for (int i = 0; i < 3 * N; i++) CHECK(out[i] == (uint8_t)(in[i] - (i < 3 ? 0 : in[i - 3])));
    rgba_map_rows(in, out, N, gain);
    for (int i = 0; i < 4 * N; i++) CHECK(out[i] == (i % 4 == 3 ? in[i] : in[i] * gain(i / 64) >> 8));
    memcpy(out, in, N);
    substitute(in + N, out, N);
    for (int i = 0; i < N; i++) CHECK(out[i] == in[N + in[i]]);
    base64_encode(in, out, N);
    for (int i = 0; i < 4 * N; i++) {
        const uint8_t *triple = in + i / 4 * 3;
        const int digit = (triple[0] << 16 | triple[1] << 8 | triple[2]) >> (18 - i % 4 * 6) & 63;
        CHECK(out[i] == "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[digit]);
    }
    printf("bytes %08x\n", checksum(out, sizeof out));
}

static void check_powers(void) {
    for (int size = 32; size <= 64; size *= 2) {
        uint8_t permutation[64], power[64];
        for (int i = 0; i < size; i++) {
            const int j = random32() % (i + 1);
            permutation[i] = i;
            SWAP(uint8_t, permutation[i], permutation[j]);
        }
        (size == 32 ? permutation_power32 : permutation_power64)(permutation, power, 1003);
        for (int i = 0; i < size; i++) {
            int at = i;
            for (int step = 0; step < 1003; step++) at = permutation[at];
            CHECK(power[i] == at);
        }
    }
    uint32_t m[16], powers[20][16];
    random_bytes(m, sizeof m);
    matrix_powers(m, powers[0], COUNT(powers));
    CHECK(!memcmp(m, powers[0], sizeof m));
    for (size_t step = 1; step < COUNT(powers); step++)
        for (int i = 0; i < 16; i++) {
            uint32_t sum = 0;
            for (int k = 0; k < 4; k++) sum += powers[step - 1][i / 4 * 4 + k] * m[4 * k + i % 4];
            CHECK(powers[step][i] == sum);
        }
    printf("powers %08x\n", checksum(powers, sizeof powers));
}

// Small whole numbers, so the arithmetic is exact.
static void check_floats(void) {
    float values[4 * NUMBERS], z[2 * NUMBERS], product[16], sum[3];
    for (size_t i = 0; i < COUNT(values); i++) values[i] = random_within(2);
    const float *factor = values + 2 * NUMBERS;
    memcpy(z, values, sizeof z);
    complex_rotate(z, factor, NUMBERS, 5);
    for (int i = 0; i < 2 * NUMBERS; i += 2) {
        float _Complex expected = __builtin_complex(values[i], values[i + 1]);
        for (int step = 0; step < 5; step++) expected *= __builtin_complex(factor[i], factor[i + 1]);
        CHECK(__builtin_complex(z[i], z[i + 1]) == expected);
    }

    // Unit i times unit j is unit i ^ j with this sign.
    static const int sign[4][4] = {{1, 1, 1, 1}, {1, -1, 1, -1}, {1, -1, -1, 1}, {1, 1, -1, -1}};
    quaternion_chain(values, product, 32);
    for (int lane = 0; lane < 4; lane++) {
        float q[4] = {1, 0, 0, 0};
        for (int at = lane; at < 32; at += 4) {
            float next[4] = {0};
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) next[i ^ j] += sign[i][j] * q[i] * values[4 * at + j];
            memcpy(q, next, sizeof q);
        }
        for (int c = 0; c < 4; c++) CHECK(product[4 * lane + c] == q[c]);
    }

    uint32_t index[NUMBERS];
    for (int i = 0; i < NUMBERS; i++) index[i] = random32() % NUMBERS;
    gather_sum(values, index, NUMBERS, sum);
    printf("gather %d %d %d\n", (int)sum[0], (int)sum[1], (int)sum[2]);
    for (int i = 0; i < 3 * NUMBERS; i++) sum[i % 3] -= values[3 * index[i / 3] + i % 3];
    CHECK(sum[0] == 0 && sum[1] == 0 && sum[2] == 0);
}

int main(void) {
    check_bytes();
    check_powers();
    check_floats();
}
