// Round trips with the fast and the optimal parser, and each kind of checksum.
#include "sample.h"
#include <lzma.h>

int main(int argc, char **argv) {
    make_sample();
    static const int levels[] = {0, 3, 6};
    static const lzma_check checks[] = {LZMA_CHECK_CRC32, LZMA_CHECK_CRC64, LZMA_CHECK_SHA256};
    for (int round = rounds(argc, argv); round > 0; round--)
        for (int i = 0; i < 3; i++) {
            lzma_options_lzma options;
            require(!lzma_lzma_preset(&options, levels[i]), "preset");
            // With the preset's dictionary, most of the time would go to clearing memory.
            options.dict_size = SAMPLE_BYTES;
            lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
            size_t packed_size = 0, read = 0, size = 0;
            uint64_t limit = UINT64_MAX;
            lzma_ret status = lzma_stream_buffer_encode(filters, checks[i], NULL, sample, SAMPLE_BYTES, packed,
                                                        &packed_size, PACKED_BYTES);
            require(status == LZMA_OK, "encode");
            status = lzma_stream_buffer_decode(&limit, 0, NULL, packed, &read, packed_size, unpacked, &size,
                                               SAMPLE_BYTES);
            require(status == LZMA_OK, "decode");
            report("xz", levels[i], packed_size, size);
        }
}
