#include "../src/hash.h"
#include "check.h"

enum { SIZE = 1000000, KEYS = 20000 };
static uint8_t data[SIZE];

int main(void) {
    // The known answers are those of the algorithms' specifications.
    Sha256 sha;
    uint8_t digest[32];
    char hex[65];
    memset(data, 'a', SIZE);
    sha256_init(&sha);
    for (size_t at = 0; at < SIZE; at += 1000) sha256_update(&sha, data + at, 1000);
    sha256_finish(&sha, digest);
    for (int i = 0; i < 32; i++) sprintf(hex + 2 * i, "%02x", digest[i]);
    CHECK(!strcmp(hex, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"));
    printf("sha256 %s\n", hex);

    uint8_t counting[32];
    uint32_t key[8];
    for (int i = 0; i < 32; i++) counting[i] = i;
    memcpy(key, counting, sizeof key);
    CHECK(siphash(counting, 15, 0x0706050403020100, 0x0f0e0d0c0b0a0908) == 0xa129ca6149be45e5);
    memset(data, 0, SIZE);
    chacha_xor(key, (uint32_t[]){0x09000000, 0x4a000000, 0}, 1, data, SIZE - 3);
    CHECK(!memcmp(data, "\x10\xf1\xe7\xe4\xd1\x3b\x59\x15\x50\x0f\xdd\x1f\xa3\x20\x71\xc4", 16));

    static CrcTable crc;
    crc32_init(&crc);
    CHECK(crc32(&crc, (const uint8_t *)"123456789", 9) == 0xcbf43926);
    uint32_t bitwise = ~0u;
    for (size_t i = 0; i < 8 * SIZE; i++)
        bitwise = bitwise >> 1 ^ (-((bitwise ^ data[i / 8] >> i % 8) & 1) & 0xedb88320);
    CHECK(crc32(&crc, data, SIZE) == ~bitwise);
    printf("chacha crc %08x\n", ~bitwise);

    static uint64_t expected[KEYS];
    Table table = {0};
    size_t present = 0;
    for (int i = 0; i < 100000; i++) {
        const uint32_t k = random32() % KEYS;
        if (i % 4 == 3) {
            CHECK(table_remove(&table, data + 16 * k, 8 + k % 9) == (expected[k] != 0));
            expected[k] = 0;
        } else {
            CHECK(table_add(&table, data + 16 * k, 8 + k % 9, i + 1));
            expected[k] += i + 1;
        }
    }
    for (int k = 0; k < KEYS; k++) {
        const Entry *entry = table_find(&table, data + 16 * k, 8 + k % 9);
        CHECK((entry ? entry->value : 0) == expected[k]);
        present += entry != NULL;
    }
    CHECK(present == table.count);
    printf("table %zu of %zu\n", table.count, table.capacity);
    free(table.entries);
}
