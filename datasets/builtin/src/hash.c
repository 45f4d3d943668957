// SHA-256, ChaCha20, SipHash-2-4, CRC-32 by slices, and a Robin Hood hash table.
#include "hash.h"

#include <stdlib.h>

// The fractional parts of the cube roots of the first 64 primes.
static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

ALWAYS_INLINE uint32_t ror32(uint32_t x, int n) { return x >> n | x << (32 - n); }
ALWAYS_INLINE uint32_t rol32(uint32_t x, int n) { return x << n | x >> (32 - n); }
ALWAYS_INLINE uint64_t rol64(uint64_t x, int n) { return x << n | x >> (64 - n); }

ALWAYS_INLINE uint32_t load_le32(const uint8_t *p) {
    return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24;
}

// Rolled rounds: the eight working words rotate, which makes a chain of copies round the loop.
NOINLINE void sha256_block(uint32_t state[8], const uint8_t *block) {
    uint32_t w[64];
    for (int i = 0; i < 16; i++) w[i] = __builtin_bswap32(load_le32(block + 4 * i));
    for (int i = 16; i < 64; i++) {
        const uint32_t x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (ror32(x, 7) ^ ror32(x, 18) ^ x >> 3) + w[i - 7] +
               (ror32(y, 17) ^ ror32(y, 19) ^ y >> 10);
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 64; i++) {
        const uint32_t choice = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
        const uint32_t t1 =
            h + (ror32(e, 6) ^ ror32(e, 11) ^ ror32(e, 25)) + choice + ROUND_CONSTANTS[i] + w[i];
        const uint32_t t2 = (ror32(a, 2) ^ ror32(a, 13) ^ ror32(a, 22)) + majority;
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

void sha256_init(Sha256 *sha) {
    *sha = (Sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                              0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

NOINLINE void sha256_update(Sha256 *sha, const uint8_t *in, size_t size) {
    size_t held = sha->size % 64;
    sha->size += size;
    while (size > 0) {
        const size_t take = min_size(64 - held, size);
        if (take == 64) {
            sha256_block(sha->state, in);
        } else {
            memcpy(sha->block + held, in, take);
            held = (held + take) % 64;
            if (held == 0) sha256_block(sha->state, sha->block);
        }
        in += take;
        size -= take;
    }
}

void sha256_finish(Sha256 *sha, uint8_t digest[32]) {
    uint8_t padding[72] = {0x80};
    const size_t length_at = 64 - (sha->size + 8) % 64;
    for (int i = 0; i < 8; i++) padding[length_at + i] = sha->size * 8 >> (56 - 8 * i);
    sha256_update(sha, padding, length_at + 8);
    for (int i = 0; i < 32; i++) digest[i] = sha->state[i / 4] >> (24 - i % 4 * 8);
}

ALWAYS_INLINE void quarter_round(uint32_t *x, int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rol32(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rol32(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rol32(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rol32(x[b] ^ x[c], 7);
}

// Sixteen words are live throughout: one more than x86-64 can hold.
NOINLINE void chacha_block(const uint32_t *restrict in, uint32_t *restrict out, int rounds) {
    uint32_t x[16];
    for (int i = 0; i < 16; i++) x[i] = in[i];
    for (; rounds > 0; rounds -= 2) {
        quarter_round(x, 0, 4, 8, 12);
        quarter_round(x, 1, 5, 9, 13);
        quarter_round(x, 2, 6, 10, 14);
        quarter_round(x, 3, 7, 11, 15);
        quarter_round(x, 0, 5, 10, 15);
        quarter_round(x, 1, 6, 11, 12);
        quarter_round(x, 2, 7, 8, 13);
        quarter_round(x, 3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++) out[i] = x[i] + in[i];
}

void chacha_xor(const uint32_t key[8], const uint32_t nonce[3], uint32_t counter, uint8_t *data,
                size_t size) {
    uint32_t state[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, stream[16];
    memcpy(state + 4, key, 32);
    memcpy(state + 13, nonce, 12);
    for (size_t at = 0; at < size; at += 64) {
        state[12] = counter++;
        chacha_block(state, stream, 20);
        for (size_t i = 0; i < min_size(64, size - at); i++)
            data[at + i] ^= stream[i / 4] >> i % 4 * 8;
    }
}

ALWAYS_INLINE void sip_round(uint64_t *v) {
    v[0] += v[1], v[1] = rol64(v[1], 13) ^ v[0], v[0] = rol64(v[0], 32);
    v[2] += v[3], v[3] = rol64(v[3], 16) ^ v[2];
    v[0] += v[3], v[3] = rol64(v[3], 21) ^ v[0];
    v[2] += v[1], v[1] = rol64(v[1], 17) ^ v[2], v[2] = rol64(v[2], 32);
}

ALWAYS_INLINE void sip_absorb(uint64_t *v, uint64_t word) {
    v[3] ^= word;
    sip_round(v);
    sip_round(v);
    v[0] ^= word;
}

NOINLINE uint64_t siphash(const uint8_t *in, size_t size, uint64_t key0, uint64_t key1) {
    uint64_t v[4] = {key0 ^ 0x736f6d6570736575, key1 ^ 0x646f72616e646f6d,
                     key0 ^ 0x6c7967656e657261, key1 ^ 0x7465646279746573};
    uint64_t last = (uint64_t)size << 56;
    for (; size >= 8; in += 8, size -= 8)
        sip_absorb(v, load_le32(in) | (uint64_t)load_le32(in + 4) << 32);
    for (size_t i = 0; i < size; i++) last |= (uint64_t)in[i] << 8 * i;
    sip_absorb(v, last);
    v[2] ^= 255;
    for (int i = 0; i < 4; i++) sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

void crc32_init(CrcTable *table) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        table->slice[0][byte] = crc;
    }
    for (int byte = 0; byte < 256; byte++)
        for (int k = 1; k < 8; k++) {
            const uint32_t shorter = table->slice[k - 1][byte];
            table->slice[k][byte] = shorter >> 8 ^ table->slice[0][shorter & 255];
        }
}

uint32_t crc32(const CrcTable *table, const uint8_t *in, size_t size) {
    uint32_t crc = ~0u;
    for (; size >= 8; in += 8, size -= 8) {
        const uint32_t low = crc ^ load_le32(in), high = load_le32(in + 4);
        crc = 0;
        for (int k = 0; k < 4; k++)
            crc ^= table->slice[7 - k][low >> 8 * k & 255] ^ table->slice[3 - k][high >> 8 * k & 255];
    }
    while (size-- > 0) crc = crc >> 8 ^ table->slice[0][(crc ^ *in++) & 255];
    return ~crc;
}

ALWAYS_INLINE Entry *probe(const Table *table, const uint8_t *key, size_t size, uint64_t hash) {
    if (table->count == 0) return NULL;
    for (uint32_t probes = 1;; probes++) {
        Entry *entry = &table->entries[(hash + probes - 1) & (table->capacity - 1)];
        if (entry->probes < probes) return NULL;
        if (entry->hash == hash && entry->size == size && !memcmp(entry->key, key, size))
            return entry;
    }
}

ALWAYS_INLINE void place(Entry *entries, size_t mask, Entry entry) {
    entry.probes = 1;
    size_t at = entry.hash & mask;
    for (; entries[at].probes != 0; at = (at + 1) & mask, entry.probes++)
        if (entries[at].probes < entry.probes) SWAP(Entry, entries[at], entry);
    entries[at] = entry;
}

NOINLINE Entry *table_find(const Table *table, const uint8_t *key, size_t size) {
    return probe(table, key, size, siphash(key, size, 1, 2));
}

NOINLINE bool table_grow(Table *table) {
    const size_t capacity = table->capacity ? 2 * table->capacity : 16;
    Entry *entries = calloc(capacity, sizeof *entries);
    if (!entries) return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].probes) place(entries, capacity - 1, table->entries[i]);
    free(table->entries);
    table->entries = entries;
    table->capacity = capacity;
    return true;
}

bool table_add(Table *table, const uint8_t *key, size_t size, uint64_t amount) {
    const uint64_t hash = siphash(key, size, 1, 2);
    Entry *entry = probe(table, key, size, hash);
    if (entry) {
        entry->value += amount;
        return true;
    }
    if (8 * table->count >= 7 * table->capacity && !table_grow(table)) return false;
    place(table->entries, table->capacity - 1, (Entry){key, size, 0, hash, amount});
    table->count++;
    return true;
}

bool table_remove(Table *table, const uint8_t *key, size_t size) {
    Entry *hole = table_find(table, key, size);
    if (!hole) return false;
    for (;;) {
        Entry *next = &table->entries[(hole - table->entries + 1) & (table->capacity - 1)];
        if (next->probes <= 1) break;
        *hole = *next;
        hole->probes--;
        hole = next;
    }
    hole->probes = 0;
    table->count--;
    return true;
}
