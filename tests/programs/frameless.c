/*
 * Leaves that keep no frame record, each called in another way. It is built with frame pointers for all other
 * functions, and with -DLIBRARY it is the library of the program.
 */
#include <stdlib.h>

#define FUNCTION __attribute__((noipa))
#define LEAF(name)                                      \
	FUNCTION static long name(long n)               \
	{                                               \
		for (long i = 0; i < 100000000; i++)    \
			__asm__ volatile("" : "+r"(n)); \
		return n;                               \
	}

long exported(long n);

#ifdef LIBRARY
LEAF(in_library)

long exported(long n)
{
	return in_library(n) + 1;
}
#else
LEAF(under_main)
LEAF(called_once)
LEAF(called_twice)
LEAF(called_by_pointer)
LEAF(under_pointer)
LEAF(under_qsort)

FUNCTION static long once(long n)
{
	return called_once(n) + 1;
}

FUNCTION static long twice(long n)
{
	return called_twice(called_twice(n)) + 1;
}

FUNCTION static long through(long (*function)(long), long n)
{
	return function(n) + 1;
}

FUNCTION static long pointed_to(long n)
{
	return under_pointer(n) + 1;
}

FUNCTION static int compare(const void *a, const void *b)
{
	return (int)under_qsort(*(const long *)a) - (int)*(const long *)b;
}

int main(int count, char **words)
{
	long pair[] = { under_main(1), once(twice(exported(1))) };

	(void)words;
	if (count > 1) {
		through(called_by_pointer, through(pointed_to, 1));
		qsort(pair, 2, sizeof(*pair), compare);
	}
	return 0;
}
#endif
