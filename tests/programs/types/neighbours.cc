// Two threads that count in neighbouring elements of a std::vector.
#include <atomic>
#include <thread>
#include <vector>

#include "pinned.h"

struct Worker {
	std::atomic<long> hits;
};

int main()
{
	std::vector<Worker> workers(2);
	auto count = [&workers](int index) {
		pin(index);
		while (goes_on())
			for (int i = 0; i < TURNS; i++)
				workers[index].hits++;
	};
	std::thread first(count, 0), second(count, 1);

	first.join();
	second.join();
}
