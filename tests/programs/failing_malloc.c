/*
 * Preloaded, it makes the Nth allocation fail, for FAILING_ALLOCATION=N, and with N+ all later ones too.
 * With 0, none fails, and the file `allocations` gets a line for each, with its callers' ELF addresses.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
	CALLERS = 8
};

static unsigned long count, failing;
static bool is_counting, keeps_failing;
static int log_fd = -1;
static pid_t owner;

static __attribute__((constructor)) void start(void)
{
	const char *setting = getenv("FAILING_ALLOCATION");
	void *frame;
	char *rest;

	failing = strtoul(setting ? setting : "0", &rest, 10);
	keeps_failing = *rest == '+';
	if (!failing) {
		backtrace(&frame, 1); /* its first call allocates */
		log_fd = open("allocations", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	}
	unsetenv("LD_PRELOAD"); /* a command that is recorded is left alone */
	owner = getpid();
	is_counting = true;
}

static void log_callers(void)
{
	uintptr_t program = getauxval(AT_PHDR) & -4096UL;
	void *frames[CALLERS];
	char line[CALLERS * 17 + 1];
	size_t size = 0;

	for (int i = 0, depth = backtrace(frames, CALLERS); i < depth; i++)
		size += sprintf(line + size, "%lx ", (unsigned long)((uintptr_t)frames[i] - 1 - program));
	line[size++] = '\n';
	if (write(log_fd, line, size) < 0)
		abort();
}

static bool fails(void)
{
	if (!is_counting || getpid() != owner)
		return false;

	unsigned long number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);

	if (!failing)
		log_callers();
	if (!failing || number < failing || (number > failing && !keeps_failing))
		return false;
	errno = ENOMEM;
	return true;
}

#define CALL_NEXT(name, ...)                    \
	static __typeof__(name) *next;          \
	if (!next)                              \
		next = dlsym(RTLD_NEXT, #name); \
	return fails() ? NULL : next(__VA_ARGS__)

void *malloc(size_t size)
{
	CALL_NEXT(malloc, size);
}

void *calloc(size_t items, size_t size)
{
	CALL_NEXT(calloc, items, size);
}

void *realloc(void *old, size_t size)
{
	CALL_NEXT(realloc, old, size);
}
