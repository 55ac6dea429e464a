/*
 * Makes resident memory grow in known ways. Each argument is WAY=MEGABYTES, and they are done in turn. For
 * each, it prints by how many bytes RssAnon rose. "wait" waits for a line on the standard input.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAY __attribute__((noipa)) static void
#define NO_TAIL_CALL __asm__ volatile("")

enum {
	MEGABYTE = 1 << 20,
	HUGE_PAGE = 2 << 20
};

static char *last;
static size_t last_size;

static char *map(size_t size, int flags, int fd)
{
	last = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	last_size = size;
	if (last == MAP_FAILED)
		abort();
	madvise(last, size, MADV_NOHUGEPAGE);
	return last;
}

WAY touch(char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		((volatile char *)bytes)[at] = 1;
}

WAY look(const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		(void)((const volatile char *)bytes)[at];
}

static int filled_file(size_t size)
{
	int fd = fileno(tmpfile());

	if (ftruncate(fd, (off_t)size))
		abort();
	return fd;
}

WAY first(size_t size)
{
	touch(map(size, MAP_PRIVATE, -1), size);
	NO_TAIL_CALL;
}

WAY second(size_t size)
{
	touch(map(size, MAP_PRIVATE, -1), size);
	NO_TAIL_CALL;
}

WAY huge(size_t size)
{
	char *bytes = map(size + HUGE_PAGE, MAP_PRIVATE, -1);

	bytes += -(size_t)bytes % HUGE_PAGE;
	madvise(bytes, size, MADV_HUGEPAGE);
	memset(bytes, 1, size);
	NO_TAIL_CALL;
}

WAY zero_page(size_t size)
{
	look(map(size, MAP_PRIVATE, -1), size);
	NO_TAIL_CALL;
}

WAY read_file(size_t size)
{
	look(map(size, MAP_PRIVATE, filled_file(size)), size);
	NO_TAIL_CALL;
}

/* It writes to whatever was mapped last. */
WAY rewrite(size_t size)
{
	touch(last, size < last_size ? size : last_size);
	NO_TAIL_CALL;
}

WAY shared(size_t size)
{
	touch(map(size, MAP_SHARED, -1), size);
	NO_TAIL_CALL;
}

WAY system_call(size_t size)
{
	if (read(open("/dev/zero", O_RDONLY), map(size, MAP_PRIVATE, -1), size) < 0)
		abort();
}

WAY populate(size_t size)
{
	map(size, MAP_PRIVATE | MAP_POPULATE, -1);
	NO_TAIL_CALL;
}

WAY churn(size_t size)
{
	for (; size; size -= MEGABYTE) {
		touch(map(MEGABYTE, MAP_PRIVATE, -1), MEGABYTE);
		munmap(last, MEGABYTE);
	}
}

WAY give_back(size_t size)
{
	madvise(last, size, MADV_DONTNEED);
}

/* Each of its pages is then write-protected, and the next store faults. */
WAY forks(size_t size)
{
	if (!fork()) {
		rewrite(size);
		_exit(0);
	}
	wait(NULL);
}

static long resident(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	long kilobytes = 0;
	char line[256];

	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "Anonymous:", strlen("Anonymous:")))
			kilobytes = strtol(line + strlen("Anonymous:"), NULL, 10);
	fclose(file);
	return kilobytes * 1024;
}

int main(int argc, char **argv)
{
#define NAMED(way) { #way, way }
	static const struct {
		const char *name;
		void (*run)(size_t size);
	} ways[] = { NAMED(first),     NAMED(second),  NAMED(huge),   NAMED(zero_page),
		     NAMED(read_file), NAMED(rewrite), NAMED(shared), NAMED(system_call),
		     NAMED(populate),  NAMED(churn),   NAMED(forks),  NAMED(give_back) };

	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		char *size = argv[i], *name = strsep(&size, "="), line[8];
		long before = resident();

		if (!strcmp(name, "wait") && (puts("waiting") < 0 || !fgets(line, sizeof(line), stdin)))
			return 0;
		if (!strcmp(name, "sleep"))
			usleep(1000 * strtol(size, NULL, 10));
		for (size_t way = 0; way < sizeof(ways) / sizeof(*ways); way++) {
			if (strcmp(name, ways[way].name) != 0)
				continue;
			ways[way].run(strtol(size, NULL, 10) * MEGABYTE);
			printf("%s %ld\n", name, resident() - before);
		}
	}
	return 0;
}
