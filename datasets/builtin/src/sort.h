#pragma once
#include "common.h"

typedef struct { uint32_t key, payload; } Record;
typedef bool (*Less)(Record a, Record b, void *context);

void heap_sort(Record *items, size_t count, Less less, void *context);
void intro_sort(Record *items, size_t count, Less less, void *context, int depth_limit);
void merge_sort(Record *items, Record *scratch, size_t count, Less less, void *context);
void radix_sort(Record *items, Record *scratch, size_t count);
void network_sort16(int32_t *values);
int32_t select_nth(int32_t *values, ptrdiff_t count, ptrdiff_t nth);
void string_sort(const char **strings, size_t count, size_t depth);
