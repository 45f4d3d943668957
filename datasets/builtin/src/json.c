// A recursive-descent JSON parser, with a writer and queries: short blocks, many calls and many
// early exits.
#include "json.h"

enum { MAX_DEPTH = 64 };

Node *parse_value(Parser *p, int depth);

ALWAYS_INLINE bool is_digit(char c) { return c >= '0' && c <= '9'; }

ALWAYS_INLINE char peek(Parser *p) {
    while (*p->at == ' ' || *p->at == '\n' || *p->at == '\t' || *p->at == '\r') p->at++;
    return *p->at;
}

ALWAYS_INLINE bool accept(Parser *p, char c) {
    if (peek(p) != c) return false;
    p->at++;
    return true;
}

NOINLINE void *parse_error(Parser *p, const char *at, const char *message) {
    int line = 1, column = 1;
    for (const char *c = p->start; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    p->error = message, p->line = line, p->column = column;
    return NULL;
}

NOINLINE int32_t parse_hex4(const char *at) {
    int32_t value = 0;
    for (int i = 0; i < 4; i++) {
        const char lower = at[i] | 32;
        if (is_digit(at[i])) value = value * 16 + at[i] - '0';
        else if (lower >= 'a' && lower <= 'f') value = value * 16 + lower - 'a' + 10;
        else return -1;
    }
    return value;
}

NOINLINE char *put_utf8(char *out, uint32_t code) {
    const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = trailing ? 0xff80 >> trailing | code >> 6 * trailing : code;
    for (int i = trailing - 1; i >= 0; i--) *out++ = 0x80 | (code >> 6 * i & 63);
    return out;
}

NOINLINE const char *parse_string(Parser *p) {
    if (!accept(p, '"')) return parse_error(p, p->at, "expected a string");
    const char *at = p->at, *string = p->strings;
    char *out = p->strings;
    for (uint8_t c; (c = *at++) != '"';) {
        if (c < ' ') return parse_error(p, at - 1, "unterminated string");
        if (c != '\\') {
            *out++ = c;
            continue;
        }
        switch (c = *at++) {
        case '"': case '\\': case '/': *out++ = c; break;
        case 'b': *out++ = '\b'; break;
        case 'f': *out++ = '\f'; break;
        case 'n': *out++ = '\n'; break;
        case 'r': *out++ = '\r'; break;
        case 't': *out++ = '\t'; break;
        case 'u': {
            int32_t code = parse_hex4(at);
            if (code <= 0) return parse_error(p, at, "bad code point");
            at += 4;
            if (code >> 10 == 0xd800 >> 10) {
                const int32_t low = at[0] == '\\' && at[1] == 'u' ? parse_hex4(at + 2) : -1;
                if (low >> 10 != 0xdc00 >> 10) return parse_error(p, at, "lone surrogate");
                code = 0x10000 + ((code & 1023) << 10 | (low & 1023));
                at += 6;
            }
            out = put_utf8(out, code);
            break;
        }
        default: return parse_error(p, at - 1, "bad escape");
        }
    }
    *out++ = 0;
    p->strings = out;
    p->at = at;
    return string;
}

NOINLINE Node *parse_number(Parser *p, Node *node) {
    const bool negative = *p->at == '-';
    const char *at = p->at + negative;
    double digits = 0, scale = 1;
    int exponent = 0;
    if (!is_digit(*at)) return parse_error(p, at, "expected a value");
    while (is_digit(*at)) digits = digits * 10 + (*at++ - '0');
    if (*at == '.')
        for (at++; is_digit(*at); exponent--) digits = digits * 10 + (*at++ - '0');
    if (*at == 'e' || *at == 'E') {
        const int sign = *++at == '-' ? -1 : 1;
        int written = 0;
        at += *at == '-' || *at == '+';
        if (!is_digit(*at)) return parse_error(p, at, "expected an exponent");
        while (is_digit(*at) && written < 1000) written = written * 10 + *at++ - '0';
        exponent += sign * written;
    }
    double power = 10;
    for (int rest = __builtin_abs(exponent); rest > 0; rest >>= 1, power *= power)
        if (rest & 1) scale *= power;
    digits = exponent < 0 ? digits / scale : digits * scale;
    node->kind = JSON_NUMBER;
    node->number = negative ? -digits : digits;
    p->at = at;
    return node;
}

NOINLINE Node *parse_array(Parser *p, Node *array, int depth) {
    array->kind = JSON_ARRAY;
    if (accept(p, ']')) return array;
    Node **link = &array->child;
    do {
        if (!(*link = parse_value(p, depth + 1))) return NULL;
        link = &(*link)->next;
    } while (accept(p, ','));
    return accept(p, ']') ? array : parse_error(p, p->at, "expected ']'");
}

NOINLINE Node *parse_object(Parser *p, Node *object, int depth) {
    object->kind = JSON_OBJECT;
    if (accept(p, '}')) return object;
    Node **link = &object->child;
    do {
        const char *key_at = p->at, *key = parse_string(p);
        if (!key) return NULL;
        for (const Node *member = object->child; member; member = member->next)
            if (!strcmp(member->key, key)) return parse_error(p, key_at, "duplicate key");
        if (!accept(p, ':')) return parse_error(p, p->at, "expected ':'");
        if (!(*link = parse_value(p, depth + 1))) return NULL;
        (*link)->key = key;
        link = &(*link)->next;
    } while (accept(p, ','));
    return accept(p, '}') ? object : parse_error(p, p->at, "expected '}'");
}

static const char *const WORDS[] = {"null", "false", "true"};

NOINLINE Node *parse_value(Parser *p, int depth) {
    if (depth > MAX_DEPTH) return parse_error(p, p->at, "nested too deeply");
    if (p->nodes == p->nodes_end) return parse_error(p, p->at, "too many values");
    Node *node = p->nodes++;
    *node = (Node){0};
    switch (peek(p)) {
    case '[': p->at++; return parse_array(p, node, depth);
    case '{': p->at++; return parse_object(p, node, depth);
    case '"':
        node->kind = JSON_STRING;
        return (node->string = parse_string(p)) ? node : NULL;
    case 'n': node->kind = JSON_NULL; break;
    case 'f': node->kind = JSON_FALSE; break;
    case 't': node->kind = JSON_TRUE; break;
    default: return parse_number(p, node);
    }
    const size_t length = strlen(WORDS[node->kind]);
    if (strncmp(p->at, WORDS[node->kind], length)) return parse_error(p, p->at, "unknown word");
    p->at += length;
    return node;
}

Node *json_parse(Parser *p, const char *text) {
    p->start = p->at = text;
    Node *root = parse_value(p, 0);
    return root && peek(p) ? parse_error(p, p->at, "text after the value") : root;
}

NOINLINE void write_bytes(Writer *w, const char *bytes, size_t count) {
    if (w->size + count <= w->capacity) memcpy(w->text + w->size, bytes, count);
    w->size += count;
}

NOINLINE void write_string(Writer *w, const char *string) {
    write_bytes(w, "\"", 1);
    const char *run = string;
    for (uint8_t c; (c = *string); string++) {
        if (c >= ' ' && c != '"' && c != '\\') continue;
        const char escape[6] = {
            '\\', c < ' ' ? 'u' : c, '0', '0', '0' + (c >> 4), "0123456789abcdef"[c & 15],
        };
        write_bytes(w, run, string - run);
        write_bytes(w, escape, c < ' ' ? 6 : 2);
        run = string + 1;
    }
    write_bytes(w, run, string - run);
    write_bytes(w, "\"", 1);
}

// Rounds to six decimals. The magnitude must be below 10^13.
NOINLINE void write_number(Writer *w, double number) {
    char buffer[32], *const end = buffer + sizeof buffer, *at = end;
    uint64_t scaled = __builtin_fabs(number) * 1e6 + 0.5;
    for (int i = 0; i < 6; i++, scaled /= 10)
        if (at != end || scaled % 10) *--at = '0' + scaled % 10;
    if (at != end) *--at = '.';
    do *--at = '0' + scaled % 10; while (scaled /= 10);
    if (number < 0) *--at = '-';
    write_bytes(w, at, end - at);
}

void json_write(Writer *w, const Node *node) {
    switch (node->kind) {
    case JSON_NUMBER: write_number(w, node->number); break;
    case JSON_STRING: write_string(w, node->string); break;
    case JSON_ARRAY:
    case JSON_OBJECT: {
        const char *brackets = node->kind == JSON_ARRAY ? "[]" : "{}";
        write_bytes(w, brackets, 1);
        for (const Node *child = node->child; child; child = child->next) {
            if (child->key) {
                write_string(w, child->key);
                write_bytes(w, ":", 1);
            }
            json_write(w, child);
            if (child->next) write_bytes(w, ",", 1);
        }
        write_bytes(w, brackets + 1, 1);
        break;
    }
    default: write_bytes(w, WORDS[node->kind], strlen(WORDS[node->kind]));
    }
}

// The order of an object's members counts.
bool json_equal(const Node *a, const Node *b) {
    if (a->kind != b->kind) return false;
    if (a->kind == JSON_NUMBER) return a->number == b->number;
    if (a->kind == JSON_STRING) return !strcmp(a->string, b->string);
    for (a = a->child, b = b->child; a && b; a = a->next, b = b->next)
        if ((a->key && strcmp(a->key, b->key)) || !json_equal(a, b)) return false;
    return !a && !b;
}

// Follows a path such as "/items/3/name".
const Node *json_lookup(const Node *node, const char *path) {
    while (node && *path++ == '/') {
        const size_t length = strcspn(path, "/");
        const Node *child = node->child;
        if (node->kind == JSON_OBJECT) {
            while (child && (strncmp(child->key, path, length) || child->key[length]))
                child = child->next;
        } else {
            size_t index = 0;
            for (size_t i = 0; i < length; i++) {
                if (!is_digit(path[i])) return NULL;
                index = index * 10 + path[i] - '0';
            }
            while (child && index-- > 0) child = child->next;
        }
        node = child;
        path += length;
    }
    return node;
}
