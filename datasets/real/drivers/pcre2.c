// Searches a made-up log with both matchers, and sees that they find what was put into it.
#include "common.h"
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { LINES = 1500, KINDS = 6 };

static const char *const patterns[KINDS] = {
    "\\b(?:\\d{1,3}\\.){3}\\d{1,3}\\b",
    "[\\w.+-]+@(?:[a-z0-9-]+\\.)+[a-z]{2,}",
    "(?i)\\b(?:error|warning|fatal)\\b(?=:)",
    "\\((?:[^()\\n]++|(?R))*\\)",
    "\\p{Greek}{3,}",
    "\\b([a-z]{6})\\s+\\1\\b",
};

static char text[LINES * 100];
static size_t size;
static int planted[KINDS];

static void write_log(void) {
    for (int line = 0; line < LINES; line++) {
        uint32_t kind = next_random() % KINDS, a = next_random() % 256, b = next_random() % 256;
        static const char *const forms[KINDS] = {
            "from 10.%u.%u.7",  "to user.%u+x@host-%u.example.org", "Warning: %u of %u",
            "f(g(%u), (h(%u)))", "\xce\xb1\xce\xb2\xce\xb3\xce\xb4 %u %u",     "%u repeat repeat %u",
        };
        size += sprintf(text + size, "entry %d took %u ms, ", line, a * b);
        size += sprintf(text + size, forms[kind], a, b);
        size += sprintf(text + size, " and no errors since\n");
        planted[kind]++;
    }
}

// How many matches there are, by backtracking or by the automaton.
static int count(const pcre2_code *code, int by_automaton) {
    pcre2_match_data *data = pcre2_match_data_create(8, NULL);
    int found = 0, workspace[1000];
    for (size_t at = 0;; at = pcre2_get_ovector_pointer(data)[1], found++) {
        PCRE2_SPTR subject = (PCRE2_SPTR)text;
        int status = by_automaton
                         ? pcre2_dfa_match(code, subject, size, at, PCRE2_NO_UTF_CHECK, data, NULL, workspace, 1000)
                         : pcre2_match(code, subject, size, at, PCRE2_NO_UTF_CHECK, data, NULL);
        if (status == PCRE2_ERROR_NOMATCH) break;
        require(status >= 0, "match");
    }
    pcre2_match_data_free(data);
    return found;
}

int main(int argc, char **argv) {
    write_log();
    for (int round = rounds(argc, argv); round > 0; round--)
        for (int kind = 0; kind < KINDS; kind++) {
            int error;
            size_t offset;
            pcre2_code *code =
                pcre2_compile((PCRE2_SPTR)patterns[kind], PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &offset, NULL);
            require(code != NULL, "compile");
            require(count(code, 0) == planted[kind], patterns[kind]);
            // The automaton has no back references.
            require(kind == KINDS - 1 || count(code, 1) == planted[kind], patterns[kind]);
            printf("%s: %d\n", patterns[kind], planted[kind]);
            pcre2_code_free(code);
        }
}
