unsigned digest(const char *text) {
    unsigned sum = 1;
    while (*text)
        sum = sum * 31 + *text++;
    return sum;
}
