// Parses, resolves and edits URLs in both of Ada's representations, which must agree.
#include "common.h"
#include <ada.h>
#include <string>
#include <vector>

template <size_t N> static const char *pick(const char *const (&choices)[N]) { return choices[next_random() % N]; }

static std::string make_url() {
    static const char *const schemes[] = {"https://", "HTTP://", "wss://", "ftp://user:p%40ss@", "git+ssh://me@"};
    static const char *const hosts[] = {"www.Example.org",     "0x7f.1",          "192.168.0.257",
                                        "[2001:db8:0:0:0::1]", "b\u00fccher.example", "a.b.c.example:8443"};
    static const char *const segments[] = {"/docs", "/..", "/.", "/a b", "/%7Euser", "/caf\u00e9", "/index.html"};
    std::string url = pick(schemes);
    url += pick(hosts);
    for (uint32_t count = next_random() % 7; count > 0; count--) url += pick(segments);
    if (next_random() % 2) url += "?q=" + std::to_string(next_random()) + "&name=\"x y\"";
    if (next_random() % 4 == 0) url += "#part two";
    return url;
}

// The text of a URL after some changes, or nothing if it is invalid.
template <class Url> static std::string edited(const std::string &text) {
    auto base = ada::parse<Url>(text);
    if (!base) return "";
    auto again = ada::parse<Url>(base->get_href());
    require(again && again->get_href() == base->get_href(), "a parsed URL is in normal form");
    auto url = ada::parse<Url>("../other/./page?x=1", &*base);
    require(url && url->set_port("81"), "resolve");
    url->set_hash("new part");
    return std::string(base->get_href()) + std::string(url->get_href());
}

int main(int argc, char **argv) {
    std::vector<std::string> urls(3000);
    for (std::string &url : urls) url = make_url();
    for (int round = rounds(argc, argv); round > 0; round--) {
        uint32_t sum = 0, valid = 0;
        for (const std::string &url : urls) {
            std::string text = edited<ada::url_aggregator>(url);
            require(text == edited<ada::url>(url), "both representations agree");
            sum += digest(text.data(), text.size());
            valid += !text.empty();
        }
        require(valid > urls.size() / 2 && valid < urls.size(), "most are valid");
        printf("%u valid, digest %08x\n", valid, sum);
    }
}
