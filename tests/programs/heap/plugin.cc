// A library with operators of its own, which a program in C loads.
#include <cstdlib>

static int calls;
int *volatile number;

void *operator new(size_t size)
{
	calls++;
	return malloc(size);
}

void operator delete(void *block, size_t) noexcept
{
	calls++;
	free(block);
}

extern "C" int count_calls()
{
	number = new int;
	delete number;
	return calls;
}
