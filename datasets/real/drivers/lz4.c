// Round trips of checksummed frames, at levels that use each of the four matchers.
#include "sample.h"
#include <lz4frame.h>

static void work(void) {
    static const int levels[] = {-3, 0, 2, 4, 9, 11};
    for (int i = 0; i < 6; i++) {
        LZ4F_preferences_t preferences = {.compressionLevel = levels[i]};
        preferences.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
        size_t size = SAMPLE_BYTES;
        size_t packed_size = LZ4F_compressFrame(packed, PACKED_BYTES, sample, size, &preferences);
        require(!LZ4F_isError(packed_size), "compress");
        LZ4F_dctx *context;
        require(!LZ4F_createDecompressionContext(&context, LZ4F_VERSION), "context");
        require(!LZ4F_decompress(context, unpacked, &size, packed, &packed_size, NULL), "decompress");
        LZ4F_freeDecompressionContext(context);
        report("lz4", levels[i], packed_size, size);
    }
}

int main(int argc, char **argv) {
    make_sample();
    for (int round = rounds(argc, argv); round > 0; round--) work();
}
