// Round trips at the qualities that use each family of matchers, up to the optimal parser.
#include "sample.h"
#include <brotli/decode.h>
#include <brotli/encode.h>

int main(int argc, char **argv) {
    make_sample();
    static const int levels[] = {0, 1, 2, 4, 5, 7, 9, 10};
    for (int round = rounds(argc, argv); round > 0; round--)
        for (int i = 0; i < 8; i++) {
            size_t packed_size = PACKED_BYTES, size = SAMPLE_BYTES;
            require(BrotliEncoderCompress(levels[i], 18, BROTLI_MODE_GENERIC, size, sample, &packed_size, packed),
                    "compress");
            require(BrotliDecoderDecompress(packed_size, packed, &size, unpacked) == BROTLI_DECODER_RESULT_SUCCESS,
                    "decompress");
            report("brotli", levels[i], packed_size, size);
        }
}
