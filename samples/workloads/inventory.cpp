// what: everyday C++: containers, strings, virtual calls, std::function, smart pointers and sorting
// build: g++ -g {src} -o {out}
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>
struct Item {
    virtual ~Item() = default;
    virtual long price() const = 0;
    virtual std::string label() const = 0;
};
struct Part : Item {
    long cost;
    explicit Part(long cost) : cost(cost) {}
    long price() const override { return cost; }
    std::string label() const override { return "part" + std::to_string(cost % 17); }
};
struct Kit : Item {
    std::vector<std::shared_ptr<Item>> parts;
    long price() const override {
        long sum = 0;
        for (auto &part : parts) sum += part->price();
        return sum;
    }
    std::string label() const override { return "kit of " + parts.front()->label(); }
};
std::shared_ptr<Item> make(long n) {
    if (n % 4) return std::make_shared<Part>(n * 37 % 101);
    auto kit = std::make_shared<Kit>();
    for (long i = 1; i <= 3; i++) kit->parts.push_back(make(n / 4 + i - 1));
    return kit;
}
int main() {
    std::vector<std::shared_ptr<Item>> items;
    for (long i = 1; i <= 300; i++) items.push_back(make(i));
    std::sort(items.begin(), items.end(), [](auto &a, auto &b) { return a->price() < b->price(); });
    std::map<std::string, long> totals;
    std::unordered_map<long, int> prices;
    std::vector<std::function<void(const Item &)>> tallies = {
        [&](const Item &item) { totals[item.label()] += item.price(); },
        [&](const Item &item) { prices[item.price()]++; },
    };
    for (auto &item : items)
        for (auto &tally : tallies) tally(*item);
    std::printf("%zu labels, %zu prices, first %ld\n", totals.size(), prices.size(), totals.begin()->second);
}
