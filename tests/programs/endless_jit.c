/*
 * endless_jit dump|map: a JIT for x86-64 that compiles until it is killed, into a few places in turn. Each
 * function runs at once, and is named "at" and the time at which it was made. "veteran" is made first, and
 * runs in between. It prints its pid once its file is open.
 */
#include <elf.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	PLACES = 61,
	CODE_SIZE = 1024,
	PADDING = 600, /* of a name, so that a map grows as fast as a dump */
	STEPS = 100000
};

/* void count_down(long steps): dec %rdi; jnz to the dec; ret */
static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
static FILE *dump, *map;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void open_file(const char *kind)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64, 0, (uint32_t)getpid() };
	FILE **file = strcmp(kind, "map") != 0 ? &dump : &map;
	char path[32];

	snprintf(path, sizeof(path), file == &dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	*file = fopen(path, "w+");
	if (!*file ||
	    (dump && mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED))
		err(1, "%s", path);
	if (dump)
		fwrite(header, sizeof(header), 1, dump);
}

/* The rest of the code is noise, which does not compress. */
static void load(unsigned char *code, const char *name)
{
	static uint64_t index, noise = 1;
	uint64_t address = (uintptr_t)code, name_size = strlen(name) + 1;
	uint64_t record[7] = { (sizeof(record) + name_size + CODE_SIZE) << 32,
			       now(),
			       (uint64_t)getpid() << 32 | (uint32_t)getpid(),
			       address,
			       address,
			       CODE_SIZE,
			       ++index };

	for (size_t i = 0; i < CODE_SIZE; i++) {
		noise = noise * 6364136223846793005 + 1;
		code[i] = i < sizeof(loop) ? loop[i] : noise >> 56;
	}
	if (dump) {
		fwrite(record, sizeof(record), 1, dump);
		fwrite(name, name_size, 1, dump);
		fwrite(code, CODE_SIZE, 1, dump);
	} else {
		fprintf(map, "%lx %x %s %0*d\n", address, CODE_SIZE, name, PADDING, 0);
	}
	fflush(NULL);
}

/* Equal rounds could run in lockstep with the timer. */
static void run(unsigned char *code)
{
	((void (*)(long))code)(STEPS / 2 + random() % STEPS);
}

int main(int argc, char **argv)
{
	unsigned char *veteran = mmap(NULL, (PLACES + 1L) * CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char name[32];

	open_file(argv[argc - 1]);
	load(veteran, "veteran");
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (size_t i = 0;; i++) {
		unsigned char *code = veteran + (1 + i % PLACES) * CODE_SIZE;

		snprintf(name, sizeof(name), "at%lu", now());
		load(code, name);
		run(code);
		run(veteran);
		usleep(100);
	}
}
