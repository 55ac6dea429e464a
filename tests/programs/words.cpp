// Counts words, and so spends nearly all of its time in std::string and std::map.
#include <cstdio>
#include <ctime>
#include <map>
#include <string>

static std::string word_for(unsigned number)
{
	return "a-rather-long-word-" + std::to_string(number % 50000);
}

static void count_words(std::map<std::string, int> &counts, unsigned first)
{
	for (unsigned i = first; i < first + 10000; i++) {
		std::string word = word_for(i * 7919);
		counts[word]++;
	}
}

int main()
{
	std::map<std::string, int> counts;
	for (unsigned first = 0; clock() < CLOCKS_PER_SEC / 3; first += 10000)
		count_words(counts, first);
	std::printf("%zu\n", counts.size());
}
