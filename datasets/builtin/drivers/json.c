#include "../src/json.h"
#include "check.h"

enum { ITEMS = 1000, TEXT = 200000, NODES = 12 * ITEMS + 2 };
static char text[TEXT], written[TEXT], strings[2][TEXT];
static Node nodes[2][NODES];
static Parser parser;

static Node *parse(int arena, const char *source) {
    parser = (Parser){nodes[arena], nodes[arena] + NODES, strings[arena]};
    return json_parse(&parser, source);
}

int main(void) {
    char *at = text + sprintf(text, "{\"items\": [");
    for (int i = 0; i < ITEMS; i++)
        at += sprintf(at,
                      "%s{\"id\": %d, \"name\": \"n\\t\\\"%d\\u00e9\\ud83d\\ude00\",\n"
                      " \"at\": [%d.125, -25e-2, 3E+2], \"flags\": [true, false, null, {}]}",
                      i ? ", " : "", i, i, random_within(9999));
    strcpy(at, "]}");

    Writer writer;
    const Node *root;
    for (int round = 0; round < 20; round++) {
        CHECK((root = parse(0, text)));
        writer = (Writer){written, 0, TEXT - 1};
        json_write(&writer, root);
        CHECK(writer.size <= writer.capacity);
        const Node *again = parse(1, written);
        CHECK(again && json_equal(root, again));
    }
    printf("%zu bytes -> %zu bytes %08x\n", strlen(text), writer.size, checksum(written, writer.size));

    CHECK(json_lookup(root, "/items/731/id")->number == 731);
    CHECK(json_lookup(root, "/items/5/at/1")->number == -0.25);
    CHECK(json_lookup(root, "/items/5/at/2")->number == 300);
    CHECK(!strcmp(json_lookup(root, "/items/42/name")->string, "n\t\"42\xc3\xa9\xf0\x9f\x98\x80"));
    CHECK(!json_lookup(root, "/items/1000") && !json_lookup(root, "/item"));
    CHECK(!json_equal(json_lookup(root, "/items/1"), json_lookup(root, "/items/2")));

    static const struct { const char *text; int line, column; } bad[] = {
        {"[1,\n 2", 2, 3},      {"{\"a\" 1}", 1, 6}, {"\"\\q\"", 1, 3}, {"nul", 1, 1},
        {"\"\\ud800x\"", 1, 8}, {"1e", 1, 3},        {"[] 1", 1, 4},    {"{\"a\":1,\"a\":2}", 1, 8},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK(!parse(1, bad[i].text) && parser.line == bad[i].line && parser.column == bad[i].column);
    printf("%zu errors placed\n", COUNT(bad));
}
