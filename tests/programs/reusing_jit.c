/*
 * A JIT for x86-64 that puts "heavy" and "light" at one address in turn, and runs the first three times as
 *long. It prints its pid once its files are open. The words on its command line say how it describes its
 *code:
 *
 *	dump, map	in ./jit-PID.dump, in /tmp/perf-PID.map
 *	flag, counter	the dump claims to be stamped with the TSC; it is
 *	buffered	the dump is written only at exit
 *	broken		the dump ends after the first function
 *	unlink		both files are removed shortly before the end
 *	nameless	the dump is removed at once
 *	rewrite		the map is emptied before each line; with "replace", removed
 *	frameless	the code keeps no frame pointer
 *	fork		a child does the work, and appends to the same dump
 *	wait		it announces "heavy" and a function before it, and waits for a line of input
 *	linger		it prints a line after the work, and waits for one
 */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include "cpu_time.h"

enum {
	PAGE = 4096,
	ROUNDS = 3,
	LIGHT_MILLISECONDS = 24,
	/* No sample falls near a change of function, so a map's stamps need not be exact. */
	REST_MICROSECONDS = 40000
};

/* void count_down(long steps) */
static const unsigned char code[16] = {
	0x55, /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0x48, 0xff, 0xcf, /* dec %rdi */
	0x75, 0xfb, /* jnz to the dec */
	0x5d, /* pop %rbp */
	0xc3, /* ret */
};

static const unsigned char frameless_code[sizeof(code)] = {
	0x48, 0x83, 0xec, 0x28, /* sub $40, %rsp */
	0x48, 0xff, 0xcf, /* dec %rdi */
	0x75, 0xfb, /* jnz to the dec */
	0x48, 0x83, 0xc4, 0x28, /* add $40, %rsp */
	0xc3, /* ret */
};

static char **words;
static FILE *dump, *map;
static char dump_path[32], map_path[32];
static unsigned char *page;

static bool has(const char *word)
{
	for (char **at = words; *at; at++)
		if (!strcmp(*at, word))
			return true;
	return false;
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return has("counter") ? __rdtsc() : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void open_dump(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64, 0, (uint32_t)getpid() };

	header[8] = has("flag");
	snprintf(dump_path, sizeof(dump_path), "jit-%d.dump", getpid());
	dump = fopen(dump_path, "w+");
	if (!dump || mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		err(1, "%s", dump_path);
	if (has("nameless"))
		unlink(dump_path);
	setvbuf(dump, NULL, has("buffered") ? _IOFBF : _IONBF, PAGE);
	fwrite(header, sizeof(header), 1, dump);
}

static void open_map(void)
{
	snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
	map = fopen(map_path, "w");
	if (!map)
		err(1, "%s", map_path);
	setlinebuf(map);
}

static void load(const char *name)
{
	static uint64_t index;
	uint64_t address = (uintptr_t)page, name_size = strlen(name) + 1;
	uint64_t record[7] = { (sizeof(record) + name_size + sizeof(code)) << 32,
			       now(),
			       (uint64_t)gettid() << 32 | (uint32_t)getpid(),
			       address,
			       address,
			       sizeof(code),
			       ++index };

	memcpy(page, has("frameless") ? frameless_code : code, sizeof(code));
	if (dump && (index == 1 || !has("broken"))) {
		fwrite(record, sizeof(record), 1, dump);
		fwrite(name, name_size, 1, dump);
		fwrite(page, sizeof(code), 1, dump);
	}
	if (has("replace"))
		unlink(map_path);
	if (has("rewrite")) {
		fclose(map);
		open_map();
	}
	if (map)
		fprintf(map, "%lx %zx %s\n", address, sizeof(code), name);
}

static __attribute__((noinline)) void run(long milliseconds)
{
	void (*count_down)(long steps) = (void (*)(long))page;
	long end = cpu_microseconds() + 1000 * milliseconds;

	while (cpu_microseconds() < end)
		count_down(STEPS_BETWEEN_CLOCKS);
	usleep(REST_MICROSECONDS);
}

static void say_pid(void)
{
	dprintf(STDOUT_FILENO, "%d\n", getpid());
}

int main(int argc, char **argv)
{
	words = argv + (argc > 0);
	page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (has("dump"))
		open_dump();
	if (has("map"))
		open_map();
	if (has("wait")) {
		load("decoy");
		load("heavy");
	}
	say_pid();
	if (has("wait"))
		getchar();
	if (has("fork") && fork())
		return wait(NULL) < 0;
	for (int round = 0; round < ROUNDS; round++) {
		if (round || !has("wait"))
			load("heavy");
		run(3L * LIGHT_MILLISECONDS);
		load("light");
		run(LIGHT_MILLISECONDS);
	}
	if (has("unlink")) {
		unlink(dump_path);
		unlink(map_path);
	}
	if (has("linger")) {
		say_pid();
		getchar();
	}
	return 0;
}
