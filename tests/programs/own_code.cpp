// Spends its time in libc for one function, and in inlined templates of the standard library for another.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>

namespace core
{

[[gnu::noinline]] int formats(int count)
{
	char text[64];
	int length = 0;

	for (int i = 0; i < count; i++)
		length += snprintf(text, sizeof(text), "%f", i * 1.1); // calls libc
	return length;
}

[[gnu::always_inline]] inline unsigned sorts(std::vector<unsigned> &numbers)
{
	for (unsigned &number : numbers)
		number = number * 1664525 + 1013904223;
	std::sort(numbers.begin(), numbers.end()); // calls the template
	return numbers[0];
}

} // namespace core

int main()
{
	std::vector<unsigned> numbers(5000);
	unsigned sum = 0;

	for (unsigned &number : numbers)
		number = sum++;
	while (clock() < CLOCKS_PER_SEC / 4)
		sum += core::formats(1000) + core::sorts(numbers);
	return sum == 1;
}
