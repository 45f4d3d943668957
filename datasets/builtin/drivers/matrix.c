#include "../src/matrix.h"
#include "check.h"

enum { N = 151, M = 96, SIDE = 24, STEPS = 200 };
static double a[N * N], transposed[N * N], normal[N * N], factor[N * N];

static void check_solvers(void) {
    for (int i = 0; i < N * N; i++) transposed[i % N * N + i / N] = a[i] = random_within(9);
    for (int i = 0; i < N; i++) normal[i * N + i] = 500;
    gemm(N, N, N, 2, a, transposed, normal);
    // Small whole numbers, so the sums are exact.
    for (int i = 0; i < N * N; i++) {
        double sum = i / N == i % N ? 500 : 0;
        for (int p = 0; p < N; p++) sum += 2 * a[i / N * N + p] * a[i % N * N + p];
        CHECK(normal[i] == sum);
    }
    printf("gemm %08x\n", checksum(normal, sizeof normal));

    double solution[N], general[N] = {0}, symmetric[N] = {0}, x[N], work[3 * N];
    size_t pivots[N];
    for (int i = 0; i < N; i++) solution[i] = random_within(50);
    gemm(N, 1, N, 1, a, solution, general);
    gemm(N, 1, N, 1, normal, solution, symmetric);
    memcpy(factor, a, sizeof a);
    CHECK(lu_factor(factor, N, pivots));
    lu_solve(factor, N, pivots, general);
    CHECK(conjugate_gradient(normal, symmetric, x, work, N));
    for (int i = 0; i < N; i++) {
        CHECK_NEAR(general[i], solution[i], 1e-6);
        CHECK_NEAR(x[i], solution[i], 1e-6);
    }

    memcpy(factor, normal, sizeof normal);
    CHECK(cholesky(factor, N));
    for (int i = 0; i < N; i++)
        for (int j = 0; j <= i; j++) {
            double sum = 0;
            for (int p = 0; p <= j; p++) sum += factor[i * N + p] * factor[j * N + p];
            CHECK_NEAR(sum, normal[i * N + j], 1e-6);
        }

    int inverted = 0;
    for (const double *m = a; m + 16 <= a + N * N; m += 16) {
        double inverse[16], product[16] = {0};
        if (!invert4x4(m, inverse)) continue;
        gemm(4, 4, 4, 1, m, inverse, product);
        for (int i = 0; i < 16; i++) CHECK_NEAR(product[i], i % 5 == 0, 1e-9);
        inverted++;
    }
    printf("solved order %d, inverted %d\n", N, inverted);
}

static void check_integer_kernels(void) {
    static int8_t left[M * M], right[M * M];
    static int16_t image[M * M];
    static int32_t out[M * M];
    random_bytes(left, sizeof left);
    random_bytes(right, sizeof right);
    gemm_int8(M, left, right, out);
    for (int i = 0; i < M * M; i++) {
        int32_t sum = 0;
        for (int p = 0; p < M; p++) sum += left[i / M * M + p] * right[i % M * M + p];
        CHECK(out[i] == sum);
    }

    const int16_t kernel[9] = {1, -2, 3, -4, 5, -6, 7, -8, 9};
    random_bytes(image, sizeof image);
    convolve3x3(image, out, M, M, kernel);
    for (int y = 1; y < M - 1; y++)
        for (int x = 1; x < M - 1; x++) {
            int32_t sum = 0;
            for (int k = 0; k < 9; k++) sum += kernel[k] * image[(y + k / 3 - 1) * M + x + k % 3 - 1];
            CHECK(out[y * M + x] == sum);
        }
    printf("integer kernels %08x\n", checksum(out, sizeof out));
}

// A product of sines keeps its shape and decays at a known rate.
static void check_diffusion(void) {
    static double start[SIDE * SIDE * SIDE], grid[COUNT(start)], scratch[COUNT(start)];
    const double angle = acos(-1) / (SIDE - 1);
    for (size_t i = 0; i < COUNT(start); i++)
        start[i] = grid[i] = sin(i % SIDE * angle) * sin(i / SIDE % SIDE * angle) *
                             sin(i / SIDE / SIDE * angle);
    const double *result = diffuse(grid, scratch, SIDE, 0.125, STEPS);
    const double decay = pow(1 + 0.125 * 6 * (cos(angle) - 1), STEPS);
    for (size_t i = 0; i < COUNT(start); i++) CHECK_NEAR(result[i], start[i] * decay, 1e-10);
    printf("diffused %d steps\n", STEPS);
}

int main(void) {
    check_solvers();
    check_integer_kernels();
    check_diffusion();
}
