/* The ./app of the manual's examples: it has the functions and the thread name that they mention. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

static volatile long sink;

struct Cache {
	__attribute__((noipa)) long find(int key)
	{
		return sink + key;
	}
};

extern "C" __attribute__((noipa)) void parse(int size)
{
	for (int i = 0; i < size; i++)
		sink = sink + i;
}

struct Request {
	const char *path;
};

extern "C" __attribute__((noipa)) void serve(const Request *r)
{
	sink = r->path[0];
}

int main()
{
	Cache cache;
	Request request = { "/" };

	prctl(PR_SET_NAME, "worker");
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 200;) {
		void *volatile block = malloc(64);

		free(block);
		sink = cache.find(7);
		serve(&request);
		parse(100000);
	}
}
