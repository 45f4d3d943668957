// Round trips at the levels that use deflate's two matchers, and both checksums.
#include "sample.h"
#include <zlib.h>

static void work(void) {
    static const int levels[] = {1, 3, 6, 9};
    for (int i = 0; i < 4; i++) {
        uLongf packed_size = PACKED_BYTES, size = SAMPLE_BYTES;
        require(compress2(packed, &packed_size, sample, size, levels[i]) == Z_OK, "compress2");
        require(uncompress(unpacked, &size, packed, packed_size) == Z_OK, "uncompress");
        report("deflate", levels[i], packed_size, size);
    }
    printf("crc %08lx\n", crc32(0, sample, SAMPLE_BYTES));
    printf("adler %08lx\n", adler32(1, sample, SAMPLE_BYTES));
}

int main(int argc, char **argv) {
    make_sample();
    for (int round = rounds(argc, argv); round > 0; round--) work();
}
