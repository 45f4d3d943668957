// Fourier transforms and a recursive filter: floating-point pressure, and floating-point values
// live across calls to libm.
#include "fft.h"

#include <math.h>

static const double TAU = 6.283185307179586;

ALWAYS_INLINE Complex add(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
ALWAYS_INLINE Complex sub(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
ALWAYS_INLINE Complex times_minus_i(Complex a) { return (Complex){a.im, -a.re}; }
ALWAYS_INLINE Complex mul(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

ALWAYS_INLINE void butterfly4(Complex a, Complex b, Complex c, Complex d, Complex out[4]) {
    const Complex even_sum = add(a, c), even_difference = sub(a, c);
    const Complex odd_sum = add(b, d), odd_difference = times_minus_i(sub(b, d));
    out[0] = add(even_sum, odd_sum);
    out[1] = add(even_difference, odd_difference);
    out[2] = sub(even_sum, odd_sum);
    out[3] = sub(even_difference, odd_difference);
}

ALWAYS_INLINE size_t next_reversed(size_t reversed, size_t n) {
    size_t bit = n / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    return reversed | bit;
}

void fft_twiddles(Complex *twiddles, size_t n) {
    for (size_t k = 0; k < n; k++) twiddles[k] = (Complex){cos(TAU * k / n), -sin(TAU * k / n)};
}

void fft_radix2(Complex *data, const Complex *twiddles, size_t n) {
    for (size_t i = 0, j = 0; i < n; i++, j = next_reversed(j, n))
        if (i < j) SWAP(Complex, data[i], data[j]);
    for (size_t half = 1, step = n / 2; half < n; half *= 2, step /= 2)
        for (size_t start = 0; start < n; start += 2 * half)
            for (size_t k = 0; k < half; k++) {
                const Complex even = data[start + k];
                const Complex odd = mul(data[start + k + half], twiddles[k * step]);
                data[start + k] = add(even, odd);
                data[start + k + half] = sub(even, odd);
            }
}

NOINLINE void fft_radix4_pass(const Complex *restrict from, Complex *restrict to,
                              const Complex *twiddles, size_t quarter, size_t stride) {
    const size_t gap = quarter * stride;
    for (size_t p = 0; p < quarter; p++) {
        const Complex w1 = twiddles[p * stride], w2 = twiddles[2 * p * stride];
        const Complex w3 = twiddles[3 * p * stride];
        for (size_t q = 0; q < stride; q++) {
            const Complex *in = from + p * stride + q;
            Complex y[4], *out = to + 4 * p * stride + q;
            butterfly4(in[0], in[gap], in[2 * gap], in[3 * gap], y);
            out[0] = y[0];
            out[stride] = mul(y[1], w1);
            out[2 * stride] = mul(y[2], w2);
            out[3 * stride] = mul(y[3], w3);
        }
    }
}

NOINLINE void fft_stockham(Complex *data, Complex *scratch, const Complex *twiddles, size_t n) {
    Complex *from = data, *to = scratch;
    size_t stride = 1;
    for (; 4 * stride <= n; stride *= 4) {
        fft_radix4_pass(from, to, twiddles, n / stride / 4, stride);
        SWAP(Complex *, from, to);
    }
    if (stride < n) {
        for (size_t q = 0; q < stride; q++) {
            const Complex a = from[q], b = from[q + stride];
            data[q] = add(a, b);
            data[q + stride] = sub(a, b);
        }
    } else if (from != data) {
        memcpy(data, from, n * sizeof *data);
    }
}

void fft_convolve(Complex *a, Complex *b, Complex *scratch, const Complex *twiddles, size_t n) {
    fft_stockham(a, scratch, twiddles, n);
    fft_stockham(b, scratch, twiddles, n);
    // Swapping the parts before and after a forward transform inverts it.
    for (size_t i = 0; i < n; i++) {
        const Complex product = mul(a[i], b[i]);
        a[i] = (Complex){product.im, product.re};
    }
    fft_stockham(a, scratch, twiddles, n);
    for (size_t i = 0; i < n; i++) a[i] = (Complex){a[i].im / n, a[i].re / n};
}

void fft8_batch(Complex *data, size_t count) {
    const double root_half = 0.7071067811865476;
    for (Complex *x = data; count > 0; count--, x += 8) {
        Complex even[4], odd[4];
        butterfly4(x[0], x[2], x[4], x[6], even);
        butterfly4(x[1], x[3], x[5], x[7], odd);
        odd[1] = mul(odd[1], (Complex){root_half, -root_half});
        odd[2] = times_minus_i(odd[2]);
        odd[3] = mul(odd[3], (Complex){-root_half, -root_half});
        for (int k = 0; k < 4; k++) {
            x[k] = add(even[k], odd[k]);
            x[k + 4] = sub(even[k], odd[k]);
        }
    }
}

// One output by the definition, with compensated summation.
Complex dft_bin(const Complex *data, size_t n, size_t bin) {
    Complex sum = {0, 0}, lost = {0, 0};
    for (size_t i = 0; i < n; i++) {
        const double angle = TAU * (i * bin % n) / n;
        const Complex term = sub(mul(data[i], (Complex){cos(angle), -sin(angle)}), lost);
        const Complex next = add(sum, term);
        lost = sub(sub(next, sum), term);
        sum = next;
    }
    return sum;
}

NOINLINE uint32_t power_mod(uint32_t base, uint32_t exponent, uint32_t modulus) {
    uint64_t result = 1;
    for (uint64_t square = base; exponent > 0; exponent >>= 1, square = square * square % modulus)
        if (exponent & 1) result = result * square % modulus;
    return result;
}

// On x86-64 the divisions tie up two fixed registers in the innermost loop.
void ntt(uint32_t *data, size_t n, uint32_t root, uint32_t modulus) {
    for (size_t i = 0, j = 0; i < n; i++, j = next_reversed(j, n))
        if (i < j) SWAP(uint32_t, data[i], data[j]);
    for (size_t half = 1; half < n; half *= 2) {
        const uint64_t step = power_mod(root, n / half / 2, modulus);
        for (size_t start = 0; start < n; start += 2 * half) {
            uint64_t twiddle = 1;
            for (size_t k = start; k < start + half; k++, twiddle = twiddle * step % modulus) {
                const uint32_t even = data[k], odd = data[k + half] * twiddle % modulus;
                data[k] = even + odd >= modulus ? even + odd - modulus : even + odd;
                data[k + half] = even >= odd ? even - odd : even + modulus - odd;
            }
        }
    }
}

// Twenty coefficients and a ten-value delay line are live round the loop.
void biquad_cascade(const Biquad stages[restrict 4], float *restrict samples, size_t count) {
    float last[5] = {0}, before[5] = {0};
    for (size_t i = 0; i < count; i++) {
        float x = samples[i];
#pragma clang loop unroll(full)
        for (int k = 0; k < 4; k++) {
            const Biquad s = stages[k];
            const float y = s.b0 * x + s.b1 * last[k] + s.b2 * before[k] - s.a1 * last[k + 1] -
                            s.a2 * before[k + 1];
            before[k] = last[k];
            last[k] = x;
            x = y;
        }
        before[4] = last[4];
        samples[i] = last[4] = x;
    }
}
