/* Calls two functions of libc that have other names too, until it is killed. It prints a line once it has
 * begun. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile block;
static volatile size_t size = 48;
static char source[48];

int main(void)
{
	for (int round = 0;; round++) {
		block = malloc(size);
		memcpy(block, source, size);
		free(block);
		if (!round && write(STDOUT_FILENO, "\n", 1) != 1)
			return 1;
		usleep(500);
	}
}
