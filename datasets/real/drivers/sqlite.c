// Runs the SQL on standard input against a database in memory, and prints the rows.
#include "common.h"
#include <sqlite3.h>

static int print_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    const char *script = read_script();
    for (int round = rounds(argc, argv); round > 0; round--) {
        sqlite3 *database;
        if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, script, print_row, NULL, NULL))
            require(0, sqlite3_errmsg(database));
        sqlite3_close(database);
    }
}
