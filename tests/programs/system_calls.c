/* system_calls MILLISECONDS: makes a cheap system call for that long. */
#include <stdlib.h>
#include <unistd.h>

#include "cpu_time.h"

static __attribute__((noinline)) void ask_kernel(void)
{
	for (int i = 0; i < 1000; i++)
		if (!getppid())
			abort();
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (long end = cpu_microseconds() + 1000 * strtol(argv[1], NULL, 10); cpu_microseconds() < end;)
		ask_kernel();
	return 0;
}
