// Checksummed round trips, at levels from the fastest matcher to the optimal parser.
#include "sample.h"
#include <zstd.h>

static void work(void) {
    static const int levels[] = {-1, 1, 3, 5, 6, 9, 11, 14};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    for (int i = 0; i < 8; i++) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, levels[i]);
        size_t packed_size = ZSTD_compress2(context, packed, PACKED_BYTES, sample, SAMPLE_BYTES);
        require(!ZSTD_isError(packed_size), "compress");
        size_t size = ZSTD_decompress(unpacked, SAMPLE_BYTES, packed, packed_size);
        report("zstd", levels[i], packed_size, size);
    }
    ZSTD_freeCCtx(context);
}

int main(int argc, char **argv) {
    make_sample();
    for (int round = rounds(argc, argv); round > 0; round--) work();
}
