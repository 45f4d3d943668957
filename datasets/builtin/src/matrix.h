#pragma once
#include "common.h"

// Matrices are dense and row-major.

// c (m by n) += alpha * a (m by k) * b (k by n)
void gemm(size_t m, size_t n, size_t k, double alpha, const double *a, const double *b, double *c);
// c = a * transpose(b), all n by n, with n a multiple of four
void gemm_int8(size_t n, const int8_t *a, const int8_t *b, int32_t *c);
void convolve3x3(const int16_t *in, int32_t *out, size_t width, size_t height,
                 const int16_t kernel[9]);
// Explicit diffusion on a cube of side n. Both buffers need the boundary values; returns the one
// that holds the result.
double *diffuse(double *grid, double *scratch, size_t n, double rate, int steps);
bool lu_factor(double *a, size_t n, size_t *pivots);
void lu_solve(const double *lu, size_t n, const size_t *pivots, double *x);
bool cholesky(double *a, size_t n);
bool invert4x4(const double *m, double *out);
// Solves a * x = b from x = 0, with `work` of 3 * n values. Returns false if it does not converge.
bool conjugate_gradient(const double *a, const double *b, double *x, double *work, size_t n);
