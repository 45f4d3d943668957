#include <stdio.h>
unsigned digest(const char *text);
int main(int count, char **arguments) {
    char line[80] = "";
    FILE *input = count > 1 ? fopen(arguments[1], "r") : stdin;
    printf("%u\n", digest(fgets(line, sizeof line, input)));
}
