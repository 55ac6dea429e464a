/* A load whose counts are known. The argument "spin" keeps it busy for ever, and "idle" asleep. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

static volatile unsigned long sink;

/* Each round is a page fault and some arithmetic. */
static inline __attribute__((always_inline)) void work(int rounds)
{
	char *pages = mmap(NULL, (size_t)rounds * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int round = 0; round < rounds; round++) {
		pages[(size_t)round * PAGE] = 1;
		for (int i = 0; i < 400000; i++)
			sink += i;
	}
	munmap(pages, (size_t)rounds * PAGE);
}

static __attribute__((noipa)) void heavy(void)
{
	work(300);
}

static __attribute__((noipa)) void light(void)
{
	work(100);
}

int main(int argc, char **argv)
{
	static const char bytes[200];
	int fd = open("/dev/null", O_WRONLY);

	if (argc > 1 && !strcmp(argv[1], "idle"))
		return pause();
	for (int i = 0; i < 50; i++)
		if (!getppid() || write(fd, bytes, i % 5 ? 1 : sizeof(bytes)) < 0)
			return 1;
	do {
		heavy();
		light();
	} while (argc > 1 && !strcmp(argv[1], "spin"));
	return 0;
}
