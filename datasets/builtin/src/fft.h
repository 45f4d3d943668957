#pragma once
#include "common.h"

typedef struct { double re, im; } Complex;
typedef struct { float b0, b1, b2, a1, a2; } Biquad;

// `n` is a power of two, and `twiddles` holds the `n` roots from fft_twiddles.
void fft_twiddles(Complex *twiddles, size_t n);
void fft_radix2(Complex *data, const Complex *twiddles, size_t n);
void fft_stockham(Complex *data, Complex *scratch, const Complex *twiddles, size_t n);
// Circular convolution. Leaves the result in `a` and overwrites `b`.
void fft_convolve(Complex *a, Complex *b, Complex *scratch, const Complex *twiddles, size_t n);
// Transforms `count` consecutive blocks of eight points.
void fft8_batch(Complex *data, size_t count);
Complex dft_bin(const Complex *data, size_t n, size_t bin);
// The number-theoretic transform modulo a prime below 2^31, with `root` of order `n`.
void ntt(uint32_t *data, size_t n, uint32_t root, uint32_t modulus);
uint32_t power_mod(uint32_t base, uint32_t exponent, uint32_t modulus);
void biquad_cascade(const Biquad stages[4], float *samples, size_t count);
