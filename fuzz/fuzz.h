/*
 * The fuzz targets. All are in one program, and `--target=NAME` chooses. Each runs in the directory that
 * tests/helpers/fuzz_seeds.py makes for it, which holds the files that go with its input.
 *
 * A target may get any error but a lack of memory: no small input has a right to much of that.
 */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"

void fuzz_archive(struct cursor input);
void fuzz_dwarf(struct cursor input);
void fuzz_elf(struct cursor input);
void fuzz_event(struct cursor input);
void fuzz_expression(struct cursor input);
void fuzz_jitdump(struct cursor input);
void fuzz_kallsyms(struct cursor input);
void fuzz_perf_map(struct cursor input);
void fuzz_recording(struct cursor input);
void fuzz_runtime(struct cursor input);
void fuzz_source_map(struct cursor input);
void fuzz_unwind(struct cursor input);

/* libFuzzer's interface, which fuzz/replay.c calls too. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition)                                                                             \
	do {                                                                                           \
		if (!(condition)) {                                                                    \
			fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                       \
		}                                                                                      \
	} while (0)

/* Destroys the error, and returns whether there was none. */
bool succeeds(struct error *error);

/* Replaces a file's contents. */
void put_file(const char *path, const void *bytes, size_t size);

/* Reads all of something that a parser handed out, so that the sanitizer checks its bounds. Accept NULL. */
void touch(const void *bytes, size_t size);
void touch_text(const char *text);

/* Runs one of sonde's commands on ./perf.data, with ./root as the root. `choice` says which. */
void run_command(unsigned choice);

/* A choice that depends on all of an input, for formats that have no byte to spare. */
unsigned choice_of(struct cursor input);
