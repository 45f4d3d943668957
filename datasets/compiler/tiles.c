// AMX. LLVM writes the tile configuration between its two rounds of allocation.
#include <immintrin.h>

void multiply(short rows, short columns, const char *a, const char *b, int *c, int count) {
    __tile1024i left = {rows, 32}, right = {8, columns}, sum = {rows, columns};
    __tile_loadd(&sum, c, 64);
    for (int i = 0; i < count; i++) {
        __tile_loadd(&left, a + 1024 * i, 64);
        __tile_loadd(&right, b + 1024 * i, 64);
        __tile_dpbssd(&sum, left, right);
    }
    __tile_stored(c, 64, sum);
}

void square(const char *a, int *c) {
    __tile1024i left = {4, 32}, right = {8, 16}, sum = {4, 16};
    __tile_zero(&sum);
    __tile_loadd(&left, a, 64);
    __tile_loadd(&right, a, 32);
    __tile_dpbuud(&sum, left, right);
    __tile_stored(c, 64, sum);
}
