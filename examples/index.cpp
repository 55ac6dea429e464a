// The program of docs/tutorial.md: it counts the words of some files, and is much slower than it should be.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <string>

using Words = std::set<std::string>;

static Words read_stop_words()
{
	Words words = { "and", "are",  "but", "for",  "from", "has",  "have",  "its",  "not",  "that",
			"the", "this", "was", "were", "what", "when", "which", "will", "with", "you" };

	for (char letter = 'a'; letter <= 'z'; letter++)
		words.insert(std::string(1, letter));
	return words;
}

static std::string normalize(std::string word)
{
	word.erase(std::remove_if(word.begin(), word.end(), [](unsigned char c) { return !std::isalpha(c); }),
		   word.end());
	for (char &c : word)
		c = static_cast<char>(std::tolower(c));
	return word;
}

struct Index {
	Words stop_words = read_stop_words();
	std::map<std::string, long> counts;

	Words ignored() const
	{
		return stop_words;
	}

	void add(const std::string &word)
	{
		if (!word.empty() && !ignored().count(word))
			counts[word]++;
	}
};

int main(int argc, char **argv)
{
	Index index;

	for (int i = 1; i < argc; i++) {
		std::ifstream file(argv[i]);

		for (std::string word; file >> word;)
			index.add(normalize(word));
	}
	std::cout << index.counts.size() << " different words\n";
}
