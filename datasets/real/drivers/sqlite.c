// Runs the SQL on standard input against a database in memory, and prints the rows.
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    static char script[1 << 16];
    if (fread(script, 1, sizeof script, stdin) == sizeof script) {
        fputs("the script is too long\n", stderr);
        return 1;
    }
    sqlite3 *database;
    int failed = sqlite3_open(":memory:", &database) ||
                 sqlite3_exec(database, script, print_row, NULL, NULL);
    if (failed) fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    sqlite3_close(database);
    return failed;
}
