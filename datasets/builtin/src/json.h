#pragma once
#include "common.h"

typedef enum {
    JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT,
} Kind;

typedef struct Node {
    Kind kind;
    double number;
    const char *key, *string;
    struct Node *child, *next;
} Node;

// The caller supplies the storage. `strings` must be as long as the text.
typedef struct {
    Node *nodes, *nodes_end;
    char *strings;
    const char *start, *at, *error;
    int line, column;
} Parser;

// Output past `capacity` is counted but not stored.
typedef struct { char *text; size_t size, capacity; } Writer;

Node *json_parse(Parser *parser, const char *text);
void json_write(Writer *writer, const Node *node);
bool json_equal(const Node *a, const Node *b);
const Node *json_lookup(const Node *node, const char *path);
