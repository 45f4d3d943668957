// Parses a made-up document as a tree and on demand, and sees that both give what was written.
#include "common.h"
#include <simdjson.h>
#include <string>

struct Totals {
    int64_t amounts = 0;
    double prices = 0;
    size_t letters = 0;
    bool operator==(const Totals &other) const {
        return amounts == other.amounts && prices == other.prices && letters == other.letters;
    }
};

static std::string write_document(Totals &totals) {
    std::string text = "[";
    for (int id = 0; id < 4000; id++) {
        int amount = int(next_random() % 2000000) - 1000000;
        // Sixteenths are exact, so their sum is too.
        double price = next_random() % 100000 / 16.0;
        std::string name(next_random() % 60, char('a' + id % 26));
        text += std::string(id ? "," : "") + "\n  {\"id\": " + std::to_string(id) +
                ", \"tags\": [true, null, {\"depth\": [1e-3, 2]}], \"name\": \"" + name +
                "\\n\\u00e9\u20ac\", \"amount\": " + std::to_string(amount) + ", \"price\": " + std::to_string(price) + "}";
        totals.amounts += amount;
        totals.prices += price;
        totals.letters += name.size() + 6;
    }
    return text + "]";
}

template <class Array> static Totals add_up(Array &&array) {
    Totals totals;
    for (auto item : array) {
        totals.letters += std::string_view(item["name"]).size();
        totals.amounts += int64_t(item["amount"]);
        totals.prices += double(item["price"]);
    }
    return totals;
}

int main(int argc, char **argv) {
    Totals written;
    const simdjson::padded_string text(write_document(written));
    simdjson::dom::parser tree;
    simdjson::ondemand::parser lazy;
    std::string small(text.size(), ' ');
    for (int round = rounds(argc, argv); round > 0; round--) {
        require(add_up(simdjson::dom::array(tree.parse(text))) == written, "the tree");
        simdjson::ondemand::document document = lazy.iterate(text);
        require(add_up(document) == written, "on demand");
        size_t size = 0;
        require(!simdjson::minify(text.data(), text.size(), small.data(), size), "minify");
        require(add_up(simdjson::dom::array(tree.parse(small.data(), size))) == written, "minified");
        bool has_thrown = false;
        try {
            simdjson::dom::element cut = tree.parse(small.data(), 1000);
            (void)cut;
        } catch (const simdjson::simdjson_error &) {
            has_thrown = true;
        }
        require(has_thrown, "half a document is refused");
        printf("%zu bytes, %lld, %.4f\n", size, (long long)written.amounts, written.prices);
    }
}
