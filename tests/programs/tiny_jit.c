/*
 * A JIT for x86-64 whose function "heavy" runs three times as long as its "light", however it treats their
 *code. It prints its pid, and describes the code in ./jit-PID.dump or, in the last form, in
 * /tmp/perf-PID.map.
 *
 *	tiny_jit plain|reuse|move|memfd|zero|fork|killed
 *	tiny_jit map ADDRESS-PREFIX SIZE-PREFIX LINE-END
 */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu_time.h"

enum {
	PAGE = 4096,
	ROUNDS = 10,
	HEAVY_MILLISECONDS = 24,
	LIGHT_MILLISECONDS = 8
};

enum record_type {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	CODE_CLOSE = 3
};

struct prefix {
	uint32_t type, size;
	uint64_t time;
};

struct function {
	size_t slot;
	uint64_t index;
};

/* void count_down(long steps). Functions lie back to back, so a lookup that overshoots finds a neighbour. */
static const unsigned char code[16] = {
	0x55, /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0x48, 0xff, 0xcf, /* dec %rdi */
	0x75, 0xfb, /* jnz to the dec */
	0x5d, /* pop %rbp */
	0xc3, /* ret */
};

static int dump;
static unsigned char *writable, *executable;

static void *map_page(int protection, int flags, int fd)
{
	void *page = mmap(NULL, PAGE, protection, flags, fd, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	return page;
}

static void map_code(const char *scenario)
{
	const int everything = PROT_READ | PROT_WRITE | PROT_EXEC;

	if (!strcmp(scenario, "memfd")) {
		int fd = memfd_create("doublemapper", 0);

		if (ftruncate(fd, PAGE))
			err(1, "memfd");
		writable = map_page(PROT_READ | PROT_WRITE, MAP_SHARED, fd);
		executable = map_page(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	} else if (!strcmp(scenario, "zero")) {
		/* The kernel calls shared anonymous memory "/dev/zero (deleted)". */
		writable = executable = map_page(everything, MAP_SHARED | MAP_ANONYMOUS, -1);
	} else {
		writable = executable = map_page(everything, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	}
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* One system call a record, so that two processes can share the file. */
static void append(const struct iovec *parts, int count)
{
	if (writev(dump, parts, count) < 0)
		err(1, "writing the dump");
}

static void open_dump(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64, 0, (uint32_t)getpid() };
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600);
	append(&(struct iovec){ header, sizeof(header) }, 1);
	map_page(PROT_READ | PROT_EXEC, MAP_PRIVATE, dump);
}

static void close_dump(void)
{
	struct prefix prefix = { CODE_CLOSE, sizeof(prefix), now() };

	append(&(struct iovec){ &prefix, sizeof(prefix) }, 1);
}

static uint64_t pid_and_tid(void)
{
	return (uint64_t)gettid() << 32 | (uint32_t)getpid();
}

static uint64_t address_of(size_t slot)
{
	return (uintptr_t)executable + slot * sizeof(code);
}

static void emit(size_t slot)
{
	memcpy(writable + slot * sizeof(code), code, sizeof(code));
}

static struct function load(const char *name, size_t slot)
{
	static uint64_t index;
	uint64_t body[] = { pid_and_tid(), address_of(slot), address_of(slot), sizeof(code), ++index };
	size_t name_size = strlen(name) + 1;
	struct prefix prefix = { CODE_LOAD, sizeof(prefix) + sizeof(body) + name_size + sizeof(code), now() };
	struct iovec parts[] = { { &prefix, sizeof(prefix) },
				 { body, sizeof(body) },
				 { (char *)name, name_size },
				 { (void *)code, sizeof(code) } };

	emit(slot);
	append(parts, 4);
	return (struct function){ slot, index };
}

static void move(struct function *function, size_t slot)
{
	uint64_t from = address_of(function->slot), to = address_of(slot);
	uint64_t body[] = { pid_and_tid(), to, from, to, sizeof(code), function->index };
	struct prefix prefix = { CODE_MOVE, sizeof(prefix) + sizeof(body), now() };
	struct iovec parts[] = { { &prefix, sizeof(prefix) }, { body, sizeof(body) } };

	emit(slot);
	append(parts, 2);
	function->slot = slot;
}

static void run(struct function function, long milliseconds)
{
	void (*count_down)(long steps) = (void (*)(long))address_of(function.slot);
	long end = cpu_microseconds() + 1000 * milliseconds;

	while (cpu_microseconds() < end)
		count_down(STEPS_BETWEEN_CLOCKS);
}

static void run_both(struct function heavy, struct function light, int rounds)
{
	while (rounds--) {
		run(heavy, HEAVY_MILLISECONDS);
		run(light, LIGHT_MILLISECONDS);
	}
}

static void reuse_one_address(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		run(load("heavy", 0), HEAVY_MILLISECONDS);
		run(load("light", 0), LIGHT_MILLISECONDS);
	}
}

/* Each moves into the place that the other has left. */
static void chase_through_three_slots(struct function heavy, struct function light)
{
	for (int round = 0; round < ROUNDS; round++) {
		run_both(heavy, light, 1);
		move(&heavy, 3 - heavy.slot - light.slot);
		move(&light, 3 - heavy.slot - light.slot);
	}
}

/* The child inherits heavy and loads light. The parent loads decoys over both, and is the first to close. */
static void share_with_child(struct function heavy)
{
	int gate[2];
	char byte;

	if (pipe(gate))
		err(1, "pipe");
	if (!fork()) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0)
			run_both(heavy, load("light", 2), ROUNDS);
		close_dump();
		_exit(0);
	}
	load("decoy", heavy.slot);
	load("decoy", 2);
	close_dump();
	close(gate[1]);
	wait(NULL);
}

static void die_within_a_record(void)
{
	load("torn", 2);
	if (ftruncate(dump, lseek(dump, 0, SEEK_END) - (off_t)sizeof(code) - 3))
		err(1, "tearing the dump");
	raise(SIGKILL);
}

static void use_perf_map(const char *address_prefix, const char *size_prefix, const char *line_end)
{
	static const char *const names[] = { "static int heavy(int, long) [tier 2]", "light  of day" };
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (!map)
		err(1, "%s", path);
	for (size_t slot = 0; slot < 2; slot++) {
		emit(slot);
		fprintf(map, "%s%lx %s%zx %s%s", address_prefix, address_of(slot), size_prefix, sizeof(code),
			names[slot], line_end);
	}
	fclose(map);
	run_both((struct function){ .slot = 0 }, (struct function){ .slot = 1 }, ROUNDS);
}

static void use_dump(const char *scenario)
{
	open_dump();

	struct function heavy = load("heavy", 0);

	if (!strcmp(scenario, "fork")) {
		share_with_child(heavy);
		return;
	}
	if (!strcmp(scenario, "reuse"))
		reuse_one_address();
	else if (!strcmp(scenario, "move"))
		chase_through_three_slots(heavy, load("light", 1));
	else
		run_both(heavy, load("light", 1), ROUNDS);
	if (!strcmp(scenario, "killed"))
		die_within_a_record();
	close_dump();
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 5)
		errx(2, "which scenario?");
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	map_code(argv[1]);
	if (argc == 5)
		use_perf_map(argv[2], argv[3], argv[4]);
	else
		use_dump(argv[1]);
	return 0;
}
