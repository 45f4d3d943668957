#pragma once
#include "common.h"

typedef struct { uint32_t state[8]; uint64_t size; uint8_t block[64]; } Sha256;
void sha256_init(Sha256 *sha);
void sha256_update(Sha256 *sha, const uint8_t *in, size_t size);
void sha256_finish(Sha256 *sha, uint8_t digest[32]);

void chacha_xor(const uint32_t key[8], const uint32_t nonce[3], uint32_t counter, uint8_t *data,
                size_t size);
uint64_t siphash(const uint8_t *in, size_t size, uint64_t key0, uint64_t key1);

typedef struct { uint32_t slice[8][256]; } CrcTable;
void crc32_init(CrcTable *table);
uint32_t crc32(const CrcTable *table, const uint8_t *in, size_t size);

// Robin Hood hashing of borrowed keys. A zeroed table is empty; `probes == 0` marks a free entry.
typedef struct { const uint8_t *key; uint32_t size, probes; uint64_t hash, value; } Entry;
typedef struct { Entry *entries; size_t capacity, count; } Table;
Entry *table_find(const Table *table, const uint8_t *key, size_t size);
bool table_add(Table *table, const uint8_t *key, size_t size, uint64_t amount);
bool table_remove(Table *table, const uint8_t *key, size_t size);
