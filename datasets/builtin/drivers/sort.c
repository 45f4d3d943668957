#include "../src/sort.h"
#include "check.h"

enum { N = 30000, STRINGS = 10000 };
static Record input[N], expected[N], items[N], scratch[N];

// The payload is the original position, so there is one sorted order and it is the stable one.
static int compare(const void *left, const void *right) {
    const Record *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (int)a->payload - (int)b->payload;
}

static bool less(Record a, Record b, void *count) {
    ++*(long *)count;
    return compare(&a, &b) < 0;
}

static void check_and_reset(const char *name, long *comparisons) {
    CHECK(!memcmp(items, expected, sizeof items));
    printf("%s %ld comparisons\n", name, *comparisons);
    memcpy(items, input, sizeof items);
    *comparisons = 0;
}

int main(void) {
    for (uint32_t i = 0; i < N; i++)
        items[i] = expected[i] = input[i] = (Record){random32() & 0x7f0f031f, i};
    qsort(expected, N, sizeof *expected, compare);
    long comparisons = 0;
    heap_sort(items, N, less, &comparisons);
    check_and_reset("heap", &comparisons);
    intro_sort(items, N, less, &comparisons, 14);
    check_and_reset("intro", &comparisons);
    merge_sort(items, scratch, N, less, &comparisons);
    check_and_reset("merge", &comparisons);
    radix_sort(items, scratch, N);
    check_and_reset("radix", &comparisons);

    static int32_t values[N];
    for (int i = 0; i < N; i++) values[i] = input[i].key;
    for (int i = 0; i < N; i += 16) network_sort16(values + i);
    for (int i = 0; i < N; i++) CHECK(i % 16 == 0 || values[i - 1] <= values[i]);
    printf("network %08x\n", checksum(values, sizeof values));
    for (int nth = 0; nth < N; nth += 4999)
        CHECK(select_nth(values, N, nth) == (int32_t)expected[nth].key);

    static char text[STRINGS][8];
    static const char *strings[STRINGS];
    for (int i = 0; i < STRINGS; i++) {
        sprintf(text[i], "%d", i * 7919 % STRINGS);
        strings[i] = text[i];
    }
    string_sort(strings, STRINGS, 0);
    for (int i = 1; i < STRINGS; i++) CHECK(strcmp(strings[i - 1], strings[i]) < 0);
    printf("strings %s %s\n", strings[STRINGS / 2], strings[STRINGS - 1]);
}
