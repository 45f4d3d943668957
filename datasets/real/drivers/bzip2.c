// Round trips with two block sizes, through the fast and the small decompressor.
#include "sample.h"
#include <bzlib.h>

static void work(void) {
    for (int small = 0; small < 2; small++) {
        unsigned packed_size = PACKED_BYTES, size = SAMPLE_BYTES;
        int level = small ? 1 : 9;
        char *between = (char *)packed;
        int status = BZ2_bzBuffToBuffCompress(between, &packed_size, (char *)sample, size, level, 0, 0);
        require(status == BZ_OK, "compress");
        status = BZ2_bzBuffToBuffDecompress((char *)unpacked, &size, between, packed_size, small, 0);
        require(status == BZ_OK, "decompress");
        report("bzip2", level, packed_size, size);
    }
}

int main(int argc, char **argv) {
    make_sample();
    for (int round = rounds(argc, argv); round > 0; round--) work();
}
