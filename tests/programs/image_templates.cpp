// Namespaces, templates, lambdas, local classes and exceptions, which split functions into hot and cold.
#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop
{
struct Ledger {
	std::map<std::string, std::vector<int>> entries;

	__attribute__((noinline)) int total(const std::function<int(int)> &weigh)
	{
		int sum = 0;

		for (auto &[name, amounts] : entries) {
			std::sort(amounts.begin(), amounts.end(), [](int a, int b) { return a > b; });
			if (amounts.empty())
				throw std::runtime_error(name);
			sum += weigh(amounts.front());
		}
		return sum;
	}
};
} // namespace shop

int main(int count, char **arguments)
{
	struct Local {
		static __attribute__((noinline)) int twice(int value)
		{
			return std::max(value, 3) * 2;
		}
	};
	shop::Ledger ledger;

	for (int i = 0; i < count; i++)
		ledger.entries[arguments[i]].push_back(i);
	return ledger.total([count](int amount)
				    __attribute__((noinline)) { return Local::twice(amount) + count; });
}
