// Calls that an exception ends. The handler goes on right where the call would have returned.
#include <cstdlib>

static volatile int sink;

__attribute__((noinline)) int checked(int round)
{
	if (round % 4 == 0)
		throw round;
	return sink = 7;
}

static int (*volatile through)(int) = checked;

__attribute__((noinline)) int forwarded(int round)
{
	sink = round;
	return through(round);
}

int main(int, char **arguments)
{
	for (int round = 0, rounds = (int)std::strtol(arguments[1], nullptr, 10); round < rounds; round++) {
		try {
			forwarded(round);
		} catch (int) {
		}
	}
}
