#include "../src/fft.h"
#include "check.h"

enum { N = 8192, MODULUS = 998244353 };
static Complex input[N], a[N], b[N], scratch[N], twiddles[N];

static void check_same(Complex x, Complex y) {
    CHECK_NEAR(x.re, y.re, 1e-6);
    CHECK_NEAR(x.im, y.im, 1e-6);
}

int main(void) {
    for (int i = 0; i < N; i++) {
        input[i].re = random_within(100);
        input[i].im = random_within(100);
    }
    for (size_t n = 2; n <= N; n *= 2) {
        fft_twiddles(twiddles, n);
        for (size_t bin = 1; bin < n; bin += n / 16 + 1) {
            memcpy(a, input, n * sizeof *a);
            memcpy(b, input, n * sizeof *b);
            fft_radix2(a, twiddles, n);
            fft_stockham(b, scratch, twiddles, n);
            check_same(a[bin], dft_bin(input, n, bin));
        }
        for (size_t i = 0; i < n; i++) check_same(a[i], b[i]);
    }
    memcpy(a, input, sizeof a);
    fft8_batch(a, N / 8);
    for (int i = 0; i < N; i++) check_same(a[i], dft_bin(input + i / 8 * 8, 8, i % 8));

    // One convolution of whole numbers, by both transforms.
    static uint32_t x[N], y[N];
    for (int i = 0; i < N; i++) {
        a[i] = (Complex){x[i] = random32() % 100, 0};
        b[i] = (Complex){y[i] = random32() % 100, 0};
    }
    fft_convolve(a, b, scratch, twiddles, N);
    const uint32_t root = power_mod(3, (MODULUS - 1) / N, MODULUS);
    const uint64_t inverse_n = power_mod(N, MODULUS - 2, MODULUS);
    ntt(x, N, root, MODULUS);
    ntt(y, N, root, MODULUS);
    for (int i = 0; i < N; i++) x[i] = x[i] * inverse_n % MODULUS * y[i] % MODULUS;
    ntt(x, N, power_mod(root, MODULUS - 2, MODULUS), MODULUS);
    for (int i = 0; i < N; i++) CHECK_NEAR(a[i].re, x[i], 1e-4);
    printf("convolution of %d points %08x\n", N, checksum(x, sizeof x));

    static float samples[N];
    static double expected[N];
    Biquad stages[4];
    for (int i = 0; i < N; i++) expected[i] = samples[i] = input[i].re;
    for (int k = 0; k < 4; k++) {
        const Biquad s = stages[k] = (Biquad){0.25f + k / 32.0f, 0.5f - k / 16.0f, 0.125f + k / 64.0f,
                                              k / 8.0f - 0.5f, 0.25f - k / 32.0f};
        double first = 0, second = 0;
        for (int i = 0; i < N; i++) {
            const double in = expected[i], out = expected[i] = s.b0 * in + first;
            first = s.b1 * in - s.a1 * out + second;
            second = s.b2 * in - s.a2 * out;
        }
    }
    biquad_cascade(stages, samples, N);
    for (int i = 0; i < N; i++) CHECK_NEAR(samples[i], expected[i], 1e-3);
    printf("filtered %d samples\n", N);
}
