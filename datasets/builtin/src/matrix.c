// Dense linear algebra and stencils: register tiles, and deep loop nests with many addresses.
#include "matrix.h"

#include <math.h>

#define UNROLLED _Pragma("clang loop unroll(full)")
// Keeps vector and remainder copies of a simple loop from outweighing the rest of the corpus.
#define SCALAR _Pragma("clang loop vectorize(disable) interleave(disable) unroll(disable)")

enum { TILE_ROWS = 4, TILE_COLUMNS = 6, BLOCK = 32 };

// Twenty-four accumulators.
NOINLINE void gemm_tile(size_t depth, double alpha, const double *a, size_t a_stride,
                        const double *panel, double *restrict tile) {
    double sum[TILE_ROWS][TILE_COLUMNS] = {{0}};
    for (size_t p = 0; p < depth; p++, panel += TILE_COLUMNS)
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            UNROLLED for (int j = 0; j < TILE_COLUMNS; j++)
                sum[i][j] += a[i * a_stride + p] * panel[j];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int j = 0; j < TILE_COLUMNS; j++)
            tile[i * TILE_COLUMNS + j] = alpha * sum[i][j];
}

NOINLINE void gemm_pack(const double *b, size_t stride, size_t depth, size_t columns,
                        double *restrict panel) {
    for (size_t p = 0; p < depth; p++)
        for (size_t j = 0; j < TILE_COLUMNS; j++) *panel++ = j < columns ? b[p * stride + j] : 0;
}

void gemm(size_t m, size_t n, size_t k, double alpha, const double *a, const double *b, double *c) {
    double panel[BLOCK * TILE_COLUMNS], tile[TILE_ROWS * TILE_COLUMNS];
    for (size_t p = 0; p < k; p += BLOCK) {
        const size_t depth = min_size(BLOCK, k - p);
        for (size_t j = 0; j < n; j += TILE_COLUMNS) {
            const size_t columns = min_size(TILE_COLUMNS, n - j);
            gemm_pack(b + p * n + j, n, depth, columns, panel);
            for (size_t i = 0, rows; i < m; i += rows) {
                // Rows left over go one at a time, as a tile with a stride of zero.
                rows = m - i >= TILE_ROWS ? TILE_ROWS : 1;
                gemm_tile(depth, alpha, a + i * k + p, rows == 1 ? 0 : k, panel, tile);
                for (size_t row = 0; row < rows; row++)
                    SCALAR for (size_t column = 0; column < columns; column++)
                        c[(i + row) * n + j + column] += tile[row * TILE_COLUMNS + column];
            }
        }
    }
}

void gemm_int8(size_t n, const int8_t *a, const int8_t *b, int32_t *c) {
    for (size_t i = 0; i < n; i += 4)
        for (size_t j = 0; j < n; j += 4) {
            int32_t sum[4][4] = {{0}};
            SCALAR for (size_t p = 0; p < n; p++)
                UNROLLED for (int row = 0; row < 4; row++)
                    UNROLLED for (int column = 0; column < 4; column++)
                        sum[row][column] += a[(i + row) * n + p] * b[(j + column) * n + p];
            UNROLLED for (int row = 0; row < 4; row++)
                UNROLLED for (int column = 0; column < 4; column++)
                    c[(i + row) * n + j + column] = sum[row][column];
        }
}

// The window slides along the row in registers. The border of `out` is left alone.
void convolve3x3(const int16_t *in, int32_t *out, size_t width, size_t height,
                 const int16_t kernel[9]) {
    for (size_t y = 1; y + 1 < height; y++) {
        const int16_t *top = in + (y - 1) * width;
        int32_t left[3], middle[3];
        for (int r = 0; r < 3; r++) left[r] = top[r * width], middle[r] = top[r * width + 1];
        SCALAR for (size_t x = 1; x + 1 < width; x++) {
            int32_t sum = 0;
            UNROLLED for (int r = 0; r < 3; r++) {
                const int32_t right = top[r * width + x + 1];
                sum += kernel[3 * r] * left[r] + kernel[3 * r + 1] * middle[r] +
                       kernel[3 * r + 2] * right;
                left[r] = middle[r];
                middle[r] = right;
            }
            out[y * width + x] = sum;
        }
    }
}

double *diffuse(double *grid, double *scratch, size_t n, double rate, int steps) {
    const size_t plane = n * n;
    while (steps-- > 0) {
        for (size_t z = 1; z + 1 < n; z++)
            for (size_t y = 1; y + 1 < n; y++)
                for (size_t x = 1; x + 1 < n; x++) {
                    const size_t at = z * plane + y * n + x;
                    const double around = grid[at - 1] + grid[at + 1] + grid[at - n] +
                                          grid[at + n] + grid[at - plane] + grid[at + plane];
                    scratch[at] = grid[at] + rate * (around - 6 * grid[at]);
                }
        SWAP(double *, grid, scratch);
    }
    return grid;
}

bool lu_factor(double *a, size_t n, size_t *pivots) {
    for (size_t k = 0; k < n; k++) {
        size_t best = k;
        SCALAR for (size_t i = k + 1; i < n; i++)
            if (fabs(a[i * n + k]) > fabs(a[best * n + k])) best = i;
        if (a[best * n + k] == 0) return false;
        pivots[k] = best;
        SCALAR for (size_t j = 0; j < n; j++) SWAP(double, a[k * n + j], a[best * n + j]);
        for (size_t i = k + 1; i < n; i++) {
            const double factor = a[i * n + k] /= a[k * n + k];
            for (size_t j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
        }
    }
    return true;
}

NOINLINE double dot(const double *a, const double *b, size_t n) {
    double sum[4] = {0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4)
        UNROLLED for (int k = 0; k < 4; k++) sum[k] += a[i + k] * b[i + k];
    SCALAR for (; i < n; i++) sum[0] += a[i] * b[i];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

void lu_solve(const double *lu, size_t n, const size_t *pivots, double *x) {
    for (size_t i = 0; i < n; i++) {
        SWAP(double, x[i], x[pivots[i]]);
        x[i] -= dot(lu + i * n, x, i);
    }
    for (size_t i = n; i-- > 0;)
        x[i] = (x[i] - dot(lu + i * n + i + 1, x + i + 1, n - i - 1)) / lu[i * n + i];
}

// Overwrites the lower triangle with the factor.
bool cholesky(double *a, size_t n) {
    for (size_t j = 0; j < n; j++) {
        const double square = a[j * n + j] - dot(a + j * n, a + j * n, j);
        if (square <= 0) return false;
        const double diagonal = a[j * n + j] = sqrt(square);
        for (size_t i = j + 1; i < n; i++)
            a[i * n + j] = (a[i * n + j] - dot(a + i * n, a + j * n, j)) / diagonal;
    }
    return true;
}

// By cofactors, from the 2 by 2 minors of the top and the bottom pair of rows.
bool invert4x4(const double *restrict m, double *restrict out) {
    double minor[2][4][4], cofactor[16], determinant = 0;
    UNROLLED for (int half = 0; half < 2; half++)
        UNROLLED for (int i = 0; i < 4; i++)
            UNROLLED for (int j = 0; j < 4; j++) {
                const double *upper = m + 8 * half, *lower = upper + 4;
                minor[half][i][j] = upper[i] * lower[j] - upper[j] * lower[i];
            }
    UNROLLED for (int row = 0; row < 4; row++)
        UNROLLED for (int column = 0; column < 4; column++) {
            const int i = column == 0, j = 1 + (column <= 1), k = 2 + (column <= 2);
            const int other = row < 2;
            const double *partner = m + 4 * (row ^ 1);
            const double value = partner[i] * minor[other][j][k] - partner[j] * minor[other][i][k] +
                                 partner[k] * minor[other][i][j];
            cofactor[4 * row + column] = (row + column) % 2 ? -value : value;
        }
    UNROLLED for (int j = 0; j < 4; j++) determinant += m[j] * cofactor[j];
    if (determinant == 0) return false;
    const double scale = 1 / determinant;
    UNROLLED for (int i = 0; i < 16; i++) out[i] = cofactor[i % 4 * 4 + i / 4] * scale;
    return true;
}

bool conjugate_gradient(const double *a, const double *b, double *x, double *work, size_t n) {
    double *residual = work, *direction = work + n, *image = work + 2 * n;
    memset(x, 0, n * sizeof *x);
    memcpy(residual, b, n * sizeof *b);
    memcpy(direction, b, n * sizeof *b);
    double error = dot(b, b, n);
    const double goal = 1e-24 * error;
    for (size_t round = 0; round < 4 * n && error > goal; round++) {
        for (size_t i = 0; i < n; i++) image[i] = dot(a + i * n, direction, n);
        const double step = error / dot(direction, image, n), previous = error;
        SCALAR for (size_t i = 0; i < n; i++) {
            x[i] += step * direction[i];
            residual[i] -= step * image[i];
        }
        error = dot(residual, residual, n);
        SCALAR for (size_t i = 0; i < n; i++)
            direction[i] = residual[i] + error / previous * direction[i];
    }
    return error <= goal;
}
