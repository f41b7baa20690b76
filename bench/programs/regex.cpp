// Something for a compiler to work on.
#include <regex>

int main(int, char **words) { return std::regex_search(words[1], std::regex(words[2])); }
