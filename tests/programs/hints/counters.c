/* Two counters side by side, for test_hints.py, which puts the advice where the marks are. Prints their
 * addresses. */
#include <stdio.h>
#include <stdlib.h>
/*INCLUDE*/

struct counters {
	/*ALIGN*/ volatile long first;
	/*ALIGN*/ volatile long second;
} counters;

__attribute__((noinline)) void work(long rounds)
{
	while (rounds--)
		counters.first++;
}

int main(int count, char **words)
{
	work(count > 1 ? strtol(words[1], NULL, 10) : 0);
	printf("%p %p\n", (void *)&counters.first, (void *)&counters.second);
	return 0;
}
