/* Holds 10 MB, 40 MB and 20 MB in turn, each for a tenth of a second. Large blocks are all tracked. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
	void *volatile first = malloc(10000000);

	usleep(100000);

	void *volatile second = malloc(30000000);

	usleep(100000);
	free(second);
	second = malloc(10000000);
	usleep(100000);
	free(first);
	free(second);
	return 0;
}
