// Sorting and selection. The comparison sorts call through a pointer in their innermost loops.
#include "sort.h"

NOINLINE void insertion_sort(Record *items, size_t count, Less less, void *context) {
    for (size_t i = 1; i < count; i++) {
        const Record item = items[i];
        size_t at = i;
        for (; at > 0 && less(item, items[at - 1], context); at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

ALWAYS_INLINE void sift_down(Record *items, size_t at, size_t count, Less less, void *context) {
    const Record item = items[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && less(items[child], items[child + 1], context)) child++;
        if (!less(item, items[child], context)) break;
        items[at] = items[child];
    }
    items[at] = item;
}

NOINLINE void heap_sort(Record *items, size_t count, Less less, void *context) {
    for (size_t i = count / 2; i-- > 0;) sift_down(items, i, count, less, context);
    while (count-- > 1) {
        SWAP(Record, items[0], items[count]);
        sift_down(items, 0, count, less, context);
    }
}

void intro_sort(Record *items, size_t count, Less less, void *context, int depth_limit) {
    while (count > 12) {
        if (depth_limit-- == 0) {
            heap_sort(items, count, less, context);
            return;
        }
        Record low = items[0], pivot = items[count / 2], high = items[count - 1];
        if (less(pivot, low, context)) SWAP(Record, low, pivot);
        if (less(high, pivot, context)) SWAP(Record, pivot, high);
        if (less(pivot, low, context)) SWAP(Record, low, pivot);
        items[0] = low, items[count / 2] = pivot, items[count - 1] = high;
        size_t left = 0, right = count - 1;
        for (;;) {
            do left++; while (less(items[left], pivot, context));
            do right--; while (less(pivot, items[right], context));
            if (left >= right) break;
            SWAP(Record, items[left], items[right]);
        }
        intro_sort(items + left, count - left, less, context, depth_limit);
        count = left;
    }
    insertion_sort(items, count, less, context);
}

// Bottom-up and stable. The two buffers trade places after each pass.
void merge_sort(Record *items, Record *scratch, size_t count, Less less, void *context) {
    enum { RUN = 8 };
    for (size_t at = 0; at < count; at += RUN)
        insertion_sort(items + at, min_size(RUN, count - at), less, context);
    Record *from = items, *to = scratch;
    for (size_t width = RUN; width < count; width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            const size_t middle = min_size(start + width, count);
            const size_t end = min_size(middle + width, count);
            size_t left = start, right = middle, out = start;
            while (left < middle && right < end)
                to[out++] = less(from[right], from[left], context) ? from[right++] : from[left++];
            memcpy(to + out, from + left, (middle - left) * sizeof *to);
            memcpy(to + right, from + right, (end - right) * sizeof *to);
        }
        SWAP(Record *, from, to);
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

void radix_sort(Record *items, Record *scratch, size_t count) {
    uint32_t offsets[4][256] = {{0}}, totals[4] = {0};
    for (size_t i = 0; i < count; i++)
        for (int pass = 0; pass < 4; pass++) offsets[pass][items[i].key >> 8 * pass & 255]++;
    for (int digit = 0; digit < 256; digit++)
        for (int pass = 0; pass < 4; pass++) {
            const uint32_t here = offsets[pass][digit];
            offsets[pass][digit] = totals[pass];
            totals[pass] += here;
        }
#pragma clang loop unroll(disable)
    for (int pass = 0; pass < 4; pass++) {
        for (size_t i = 0; i < count; i++)
            scratch[offsets[pass][items[i].key >> 8 * pass & 255]++] = items[i];
        SWAP(Record *, items, scratch);
    }
}

ALWAYS_INLINE void order(int32_t *a, int32_t *b) {
    const int32_t low = *a < *b ? *a : *b, high = *a < *b ? *b : *a;
    *a = low;
    *b = high;
}

// Odd-even transposition, with all sixteen values carried round the loop in registers.
void network_sort16(int32_t *values) {
    int32_t v[16];
    for (int i = 0; i < 16; i++) v[i] = values[i];
#pragma clang loop unroll(disable)
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 16; i += 2) order(&v[i], &v[i + 1]);
        for (int i = 1; i < 15; i += 2) order(&v[i], &v[i + 1]);
    }
    for (int i = 0; i < 16; i++) values[i] = v[i];
}

int32_t select_nth(int32_t *values, ptrdiff_t count, ptrdiff_t nth) {
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        const int32_t pivot = values[nth];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot) left++;
            while (pivot < values[right]) right--;
            if (left > right) break;
            SWAP(int32_t, values[left], values[right]);
            left++, right--;
        }
        if (right < nth) low = left;
        if (nth < left) high = right;
    }
    return values[nth];
}

// Three-way radix quicksort of strings that agree in their first `depth` bytes.
void string_sort(const char **strings, size_t count, size_t depth) {
    while (count > 1) {
        const uint8_t pivot = strings[count / 2][depth];
        size_t below = 0, above = count;
        for (size_t at = 0; at < above;) {
            const uint8_t byte = strings[at][depth];
            if (byte < pivot) {
                SWAP(const char *, strings[below], strings[at]);
                below++, at++;
            } else if (byte > pivot) {
                above--;
                SWAP(const char *, strings[at], strings[above]);
            } else {
                at++;
            }
        }
        string_sort(strings, below, depth);
        string_sort(strings + above, count - above, depth);
        if (pivot == 0) return;
        strings += below;
        count = above - below;
        depth++;
    }
}
