// Input for a C++ compiler that keeps it busy for some seconds.
#include <map>
#include <regex>
#include <string>

int count_matches(const std::string &pattern, const std::map<std::string, std::string> &texts)
{
	std::regex expression(pattern);
	int count = 0;

	for (const auto &text : texts)
		count += std::regex_search(text.second, expression);
	return count;
}
