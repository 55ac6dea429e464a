/*
 * A JIT compiler for x86-64 that uses both headers of libsonde-jit: spin_jit SCRIPT SECONDS [DIR]
 *
 * It compiles SCRIPT, and runs its last function for SECONDS of CPU time. With DIR it also writes each
 * function there as NAME.so. A script has three statements, one a line:
 *
 *	def NAME	starts a function
 *	spin N		goes round a loop N times
 *	call NAME	calls an earlier function
 *
 * The code has no frame pointers, so profilers get through it by its unwind tables.
 */
#include <limits.h>
#include <sonde/elf.h>
#include <sonde/jit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
	MAX_FUNCTIONS = 64,
	MAX_LINES = 64, /* of a function */
	SLOT_SIZE = 4096 /* for a function's code, which leaves most of it spare */
};

struct function {
	char name[64];
	uint8_t *code;
	uint32_t size;
	struct sonde_jit_line lines[MAX_LINES];
	size_t line_count;
};

struct program {
	const char *path;
	uint32_t line;
	struct function functions[MAX_FUNCTIONS];
	size_t count;
};

/* A function's .eh_frame: the rules at any function's entry, and then how this one changes them. */
struct __attribute__((packed)) frames {
	uint8_t cie[24];
	uint32_t fde_size, back_to_cie;
	uint64_t start, size;
	uint8_t after_prologue[3];
	uint8_t advance;
	uint32_t to_return;
	uint8_t at_return[8];
};

static struct frames frames_of(const struct function *function)
{
	/* clang-format off */
	return (struct frames){
		.cie = { 20, 0, 0, 0, 0, 0, 0, 0, 1, 0, /* its size, id and version; no augmentation */
			 1, 0x78, 16, /* code counts in bytes and data in -8; the return address is register 16 */
			 0x0c, 7, 8, /* the frame starts at rsp + 8 */
			 0x90, 1 }, /* and the return address is just below */
		.fde_size = sizeof(struct frames) - offsetof(struct frames, back_to_cie),
		.back_to_cie = offsetof(struct frames, back_to_cie),
		.start = (uintptr_t)function->code,
		.size = function->size,
		.after_prologue = { 0x44, 0x0e, 16 }, /* 4 bytes on, the frame starts at rsp + 16 */
		.advance = 0x04,
		.to_return = function->size - 4 - 1,
		.at_return = { 0x0e, 8 },
	};
	/* clang-format on */
}

static _Noreturn void fail(const struct program *program, const char *message)
{
	fprintf(stderr, "%s:%u: %s\n", program->path, program->line, message);
	exit(1);
}

static void emit(struct function *function, const void *bytes, size_t size)
{
	memcpy(function->code + function->size, bytes, size);
	function->size += size;
}

/* The code that is emitted next comes from the present line. */
static struct function *begin_statement(struct program *program)
{
	if (!program->count)
		fail(program, "a script starts with def");

	struct function *function = &program->functions[program->count - 1];

	if (function->line_count == MAX_LINES)
		fail(program, "the function is too long");
	function->lines[function->line_count++] = (struct sonde_jit_line){ .offset = function->size,
									   .line = program->line,
									   .file = program->path };
	return function;
}

static void compile_def(struct program *program, uint8_t *slots, const char *name)
{
	if (program->count == MAX_FUNCTIONS)
		fail(program, "too many functions");

	struct function *function = &program->functions[program->count];

	snprintf(function->name, sizeof(function->name), "%s", name);
	function->code = slots + program->count++ * SLOT_SIZE;
	emit(begin_statement(program), "\x48\x83\xec\x08", 4); /* sub $8, %rsp */
}

static void compile_spin(struct program *program, long turns)
{
	struct function *function = begin_statement(program);

	if (turns < 1 || turns > INT32_MAX)
		fail(program, "spin takes a number from 1 to 2147483647");
	emit(function, "\xb9", 1); /* mov $turns, %ecx */
	emit(function, &(int32_t){ (int32_t)turns }, 4);
	emit(function, "\x0f\xaf\xc0\xff\xc9\x75\xf9", 7); /* 1: imul %eax, %eax; dec %ecx; jnz 1b */
}

static void compile_call(struct program *program, const char *name)
{
	struct function *function = begin_statement(program);
	const struct function *called = program->functions;

	while (called < function && strcmp(called->name, name) != 0)
		called++;
	if (called == function)
		fail(program, "no earlier function has that name");
	emit(function, "\xe8", 1); /* call */
	emit(function, &(int32_t){ (int32_t)(called->code - (function->code + function->size + 4)) }, 4);
}

static void compile(struct program *program)
{
	const size_t size = (size_t)MAX_FUNCTIONS * SLOT_SIZE;
	uint8_t *slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *script = fopen(program->path, "r");
	char text[256], verb[64], operand[64];

	if (!script || slots == MAP_FAILED)
		fail(program, "cannot read the script");
	while (fgets(text, sizeof(text), script)) {
		int words = sscanf(text, "%63s %63s", verb, operand);

		program->line++;
		if (words == 2 && !strcmp(verb, "def"))
			compile_def(program, slots, operand);
		else if (words == 2 && !strcmp(verb, "spin"))
			compile_spin(program, strtol(operand, NULL, 10));
		else if (words == 2 && !strcmp(verb, "call"))
			compile_call(program, operand);
		else if (words > 0)
			fail(program, "expected def NAME, spin N or call NAME");
	}
	fclose(script);
	if (!program->count)
		fail(program, "the script has no function");
	for (size_t i = 0; i < program->count; i++)
		emit(&program->functions[i], "\x48\x83\xc4\x08\xc3", 5); /* add $8, %rsp; ret */
	if (mprotect(slots, size, PROT_READ | PROT_EXEC))
		fail(program, "cannot make the code executable");
}

/* A program runs just as well when profilers know nothing of it. */
static void warn_if(int result, const char *what)
{
	if (result)
		fprintf(stderr, "spin_jit: cannot %s: %s\n", what, sonde_jit_describe(result));
}

/* One description serves both headers. */
static void publish(const struct function *function, struct sonde_jit *jit, const char *directory)
{
	struct frames frames = frames_of(function);
	struct sonde_jit_code code = {
		.size = sizeof(code),
		.name = function->name,
		.address = (uintptr_t)function->code,
		.code_size = function->size,
		.lines = function->lines,
		.line_count = function->line_count,
		.eh_frame = &frames,
		.eh_frame_size = sizeof(frames),
		.spare_size = SLOT_SIZE - function->size,
	};
	char path[PATH_MAX];

	if (jit)
		warn_if(sonde_jit_load(jit, &code, NULL), "announce a function");
	if (directory) {
		snprintf(path, sizeof(path), "%s/%s.so", directory, function->name);
		warn_if(sonde_elf_to_file(&code, NULL, path, NULL), "write an image");
	}
}

int main(int argc, char **argv)
{
	static struct program program;
	struct sonde_jit *jit;

#ifndef __x86_64__
	fputs("spin_jit: this example makes code for x86-64 only\n", stderr);
	return 1;
#endif
	if (argc < 3 || argc > 4) {
		fputs("usage: spin_jit SCRIPT SECONDS [DIR]\n", stderr);
		return 2;
	}

	char *full_path = realpath(argv[1], NULL);

	program.path = full_path ? full_path : argv[1];
	compile(&program);
	warn_if(sonde_jit_open(NULL, &jit), "make a jitdump");
	for (size_t i = 0; i < program.count; i++)
		publish(&program.functions[i], jit, argv[3]);

	void (*last)(void) = (void (*)(void))program.functions[program.count - 1].code;

	for (double seconds = strtod(argv[2], NULL); (double)clock() < seconds * CLOCKS_PER_SEC;)
		last();
	sonde_jit_close(jit);
	free(full_path);
	return 0;
}
