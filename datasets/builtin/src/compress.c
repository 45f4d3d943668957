// LZ77 with hash chains and lazy matching, canonical Huffman codes, and a Paeth image filter.
#include "compress.h"

enum { WINDOW = 1 << 13, HASH_BITS = 12, MIN_MATCH = 4, SYMBOLS = 256, MAX_BITS = 15 };

typedef struct { int32_t head[1 << HASH_BITS], previous[WINDOW]; } Chains;
typedef struct { uint32_t length, distance; } Match;

ALWAYS_INLINE uint32_t load32(const uint8_t *p) {
    uint32_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

ALWAYS_INLINE uint32_t bucket(const uint8_t *p) {
    return load32(p) * 2654435761u >> (32 - HASH_BITS);
}

NOINLINE Match lz_longest_match(const Chains *chains, const uint8_t *in, size_t at, size_t size,
                                int effort) {
    Match best = {0, 0};
    const size_t limit = size - at;
    if (limit < MIN_MATCH) return best;
    int32_t from = chains->head[bucket(in + at)];
    for (; from >= 0 && at - from < WINDOW && effort-- > 0; from = chains->previous[from % WINDOW]) {
        if (in[from + best.length] != in[at + best.length]) continue;
        size_t length = 0;
        while (length + 4 <= limit && load32(in + from + length) == load32(in + at + length))
            length += 4;
        while (length < limit && in[from + length] == in[at + length]) length++;
        if (length > best.length) best = (Match){length, at - from};
        if (length == limit) break;
    }
    return best;
}

ALWAYS_INLINE uint8_t *put_varint(uint8_t *out, size_t value) {
    for (; value >= 128; value >>= 7) *out++ = value | 128;
    *out++ = value;
    return out;
}

// A token holds both lengths in four bits each; 15 means that a varint has the rest.
NOINLINE uint8_t *lz_put_sequence(uint8_t *out, const uint8_t *literals, size_t count, Match match) {
    *out++ = min_size(count, 15) << 4 | min_size(match.length, 15);
    if (count >= 15) out = put_varint(out, count - 15);
    memcpy(out, literals, count);
    out += count;
    if (match.length >= 15) out = put_varint(out, match.length - 15);
    return match.length ? put_varint(out, match.distance) : out;
}

size_t lz_compress(const uint8_t *in, size_t size, uint8_t *out, int effort) {
    Chains chains;
    memset(chains.head, -1, sizeof chains.head);
    uint8_t *next = out;
    size_t at = 0, anchor = 0, indexed = 0;
    Match held = {0, 0}; // found at `at - 1`, and used unless `at` has a longer one
    while (at < size) {
        for (; indexed < at && indexed + MIN_MATCH <= size; indexed++) {
            int32_t *head = &chains.head[bucket(in + indexed)];
            chains.previous[indexed % WINDOW] = *head;
            *head = indexed;
        }
        const Match here = lz_longest_match(&chains, in, at, size, effort);
        if (held.length >= MIN_MATCH && held.length >= here.length) {
            next = lz_put_sequence(next, in + anchor, at - 1 - anchor, held);
            anchor = at = at - 1 + held.length;
            held.length = 0;
        } else {
            held = here;
            at++;
        }
    }
    return lz_put_sequence(next, in + anchor, size - anchor, (Match){0, 0}) - out;
}

ALWAYS_INLINE bool add_varint(const uint8_t **in, const uint8_t *end, size_t *value) {
    for (int shift = 0; *in < end && shift < 35; shift += 7) {
        const uint8_t byte = *(*in)++;
        *value += (size_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

size_t lz_decompress(const uint8_t *in, size_t size, uint8_t *out, size_t capacity) {
    const uint8_t *end = in + size;
    size_t at = 0;
    while (in < end) {
        size_t count = *in >> 4, length = *in & 15, distance = 0;
        in++;
        if (count == 15 && !add_varint(&in, end, &count)) return 0;
        if (count > (size_t)(end - in) || count > capacity - at) return 0;
        memcpy(out + at, in, count);
        in += count;
        at += count;
        if (length == 0) return at;
        if (length == 15 && !add_varint(&in, end, &length)) return 0;
        if (!add_varint(&in, end, &distance) || distance - 1 >= at || length > capacity - at)
            return 0;
        for (; length > 0; length--, at++) out[at] = out[at - distance];
    }
    return 0;
}

// Four tables, so that a run of one byte does not wait on one counter.
NOINLINE void huffman_count(const uint8_t *in, size_t size, uint32_t *counts) {
    uint32_t part[4][SYMBOLS] = {{0}};
    size_t i = 0;
    for (; i + 4 <= size; i += 4)
        for (int k = 0; k < 4; k++) part[k][in[i + k]]++;
    for (; i < size; i++) part[0][in[i]]++;
    for (int s = 0; s < SYMBOLS; s++) counts[s] = part[0][s] + part[1][s] + part[2][s] + part[3][s];
}

NOINLINE void huffman_sift(uint16_t *heap, int size, int at, const uint32_t *weight) {
    const uint16_t node = heap[at];
    for (int child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size && weight[heap[child + 1]] < weight[heap[child]]) child++;
        if (weight[node] <= weight[heap[child]]) break;
        heap[at] = heap[child];
    }
    heap[at] = node;
}

// Flattens the counts until no code is longer than MAX_BITS.
NOINLINE void huffman_lengths(const uint32_t *counts, uint8_t *lengths) {
    uint32_t weight[2 * SYMBOLS];
    uint16_t heap[SYMBOLS], parent[2 * SYMBOLS];
    for (int shift = 0;; shift++) {
        int size = 0, nodes = SYMBOLS, longest = 0;
        for (int s = 0; s < SYMBOLS; s++) {
            weight[s] = (counts[s] >> shift) + 1;
            if (counts[s]) heap[size++] = s;
        }
        for (int i = size / 2 - 1; i >= 0; i--) huffman_sift(heap, size, i, weight);
        for (; size > 1; nodes++) {
            const int first = heap[0];
            heap[0] = heap[--size];
            huffman_sift(heap, size, 0, weight);
            weight[nodes] = weight[first] + weight[heap[0]];
            parent[first] = parent[heap[0]] = nodes;
            heap[0] = nodes;
            huffman_sift(heap, size, 0, weight);
        }
        for (int s = 0; s < SYMBOLS; s++) {
            int depth = 0;
            if (counts[s])
                for (int node = s; node != heap[0]; node = parent[node]) depth++;
            lengths[s] = counts[s] && depth == 0 ? 1 : depth;
            if (depth > longest) longest = depth;
        }
        if (longest <= MAX_BITS) return;
    }
}

NOINLINE void huffman_codes(const uint8_t *lengths, uint16_t *codes) {
    uint32_t count[MAX_BITS + 1] = {0}, next[MAX_BITS + 1] = {0};
    for (int s = 0; s < SYMBOLS; s++) count[lengths[s]]++;
    for (int bits = 2; bits <= MAX_BITS; bits++) next[bits] = (next[bits - 1] + count[bits - 1]) << 1;
    for (int s = 0; s < SYMBOLS; s++) codes[s] = next[lengths[s]]++;
}

size_t huffman_encode(const uint8_t *in, size_t size, uint8_t *out) {
    uint32_t counts[SYMBOLS];
    uint8_t lengths[SYMBOLS], *next = out;
    uint16_t codes[SYMBOLS];
    huffman_count(in, size, counts);
    huffman_lengths(counts, lengths);
    huffman_codes(lengths, codes);
    for (int s = 0; s < SYMBOLS; s += 2) *next++ = lengths[s] << 4 | lengths[s + 1];
    uint64_t buffer = 0;
    int held = 0;
    for (size_t i = 0; i < size; i++) {
        buffer = buffer << lengths[in[i]] | codes[in[i]];
        held += lengths[in[i]];
        if (held < 32) continue;
        for (int k = 0; k < 4; k++) *next++ = buffer >> (held -= 8);
    }
    for (; held > 0; held -= 8) *next++ = buffer << 8 >> held;
    return next - out;
}

size_t huffman_decode(const uint8_t *in, size_t size, uint8_t *out, size_t count) {
    uint16_t with_length[MAX_BITS + 1] = {0};
    uint8_t sorted[SYMBOLS];
    if (size < SYMBOLS / 2) return 0;
    for (int bits = 1, used = 0; bits <= MAX_BITS; bits++)
        for (int s = 0; s < SYMBOLS; s++)
            if ((in[s / 2] >> (s % 2 ? 0 : 4) & 15) == bits) {
                sorted[used++] = s;
                with_length[bits]++;
            }
    size_t position = SYMBOLS / 2 * 8;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = 0, first = 0, index = 0;
        for (int bits = 1;; bits++) {
            if (bits > MAX_BITS || position / 8 >= size) return 0;
            code = code << 1 | (in[position / 8] >> (7 - position % 8) & 1);
            position++;
            if (code - first < with_length[bits]) break;
            index += with_length[bits];
            first = (first + with_length[bits]) << 1;
        }
        out[i] = sorted[index + code - first];
    }
    return count;
}

ALWAYS_INLINE int paeth(int left, int up, int corner) {
    const int to_left = __builtin_abs(up - corner), to_up = __builtin_abs(left - corner);
    const int to_corner = __builtin_abs(left + up - 2 * corner);
    return to_left <= to_up && to_left <= to_corner ? left : to_up <= to_corner ? up : corner;
}

void paeth_filter(const uint8_t *row, const uint8_t *above, uint8_t *out, size_t pixels) {
    for (size_t i = 0; i < 3 * pixels; i++)
        out[i] = row[i] - (i < 3 ? above[i] : paeth(row[i - 3], above[i], above[i - 3]));
}

void paeth_restore(const uint8_t *in, const uint8_t *above, uint8_t *row, size_t pixels) {
    uint8_t left[3] = {0}, corner[3] = {0};
    for (size_t i = 0; i < 3 * pixels; i += 3) {
#pragma clang loop unroll(full)
        for (int c = 0; c < 3; c++) {
            const uint8_t up = above[i + c];
            row[i + c] = left[c] = in[i + c] + paeth(left[c], up, corner[c]);
            corner[c] = up;
        }
    }
}
