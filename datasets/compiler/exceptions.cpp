// Exceptions, thrown while more values are live than there are registers.
#include "../features/pressure.h"

#include <stdexcept>
#include <string>
#include <vector>

struct Note {
    word &total;
    word value;
    ~Note() { total = total * 3 + value; }
};

APART word risky(word x, word b, word c, word d, word e, word f, word g, word h, word i, word j) {
    if (x % 3 == 0) throw std::runtime_error(std::to_string(x ^ j));
    if (x % 5 == 0) throw x + i;
    return x + b + c + d + e + f + g + h + i + j;
}

#define RISKY risky(scramble(seed), word_a, word_b, word_c, word_d, word_e, word_f, word_g, word_h, word_p)

APART word caught_in_a_loop(word seed) {
    DECLARE
    for (int round = 0; round < 60; round++) {
        try {
            STIR
            seed += RISKY;
            STIR
            seed ^= RISKY;
        } catch (const std::runtime_error &error) {
            seed += std::string(error.what()).size() + word_c;
        } catch (word thrown) {
            word_d ^= thrown;
            seed++;
        }
    }
    FOLD
    return seed;
}

APART word cleaned_up(word seed, word &total) {
    DECLARE
    Note first{total, word_e};
    std::vector<word> kept(seed % 7 + 1, word_f);
    try {
        Note second{total, word_g + (word)real_h};
        seed += RISKY;
    } catch (...) {
        FOLD
        total ^= seed + kept.back();
        throw;
    }
    FOLD
    return seed;
}

APART word rethrown(word seed) {
    word total = 0;
    for (int round = 0; round < 40; round++) {
        try {
            seed += cleaned_up(seed + round, total);
        } catch (...) {
            seed ^= total;
        }
    }
    return seed + total;
}

int main() {
    SHOW(caught_in_a_loop(1));
    SHOW(rethrown(2));
}
