/* A process that a tool starts, and whose threads it stops with ptrace. Any failure ends the tool. */
#pragma once

#include "helpers/saved_image.h"

struct tracee {
	pid_t pid;
	const struct runtime *runtime;
	struct elf_file *elf;
	char path[256];
	uint64_t base, bias;
};

/* Returns once the command has written to its standard output. It is killed when the tool ends. */
void tracee_start(struct tracee *tracee, char **command);
void tracee_kill(struct tracee *tracee);

/* Stops a thread that is running, and returns its id. Each call prefers another one. */
pid_t tracee_stop(const struct tracee *tracee, unsigned turn);
void tracee_step(pid_t tid);
void tracee_resume(pid_t tid);

void tracee_registers(pid_t tid, struct frame_state *registers);

/* An empty image of a stopped thread, which fills as it is read. */
struct saved_image tracee_image(struct tracee *tracee, pid_t tid);

PRINTF_LIKE(2, 3) void require(bool condition, const char *format, ...);
