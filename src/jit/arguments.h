/*
 * Validates and copies the caller's arguments, so that the writers behind the public functions can trust it.
 */
#pragma once

#include <elf.h>
#include <errno.h>
#include <sonde/jit.h>

#include "base/common.h"

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__i386__)
#define HOST_MACHINE EM_386
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#elif defined(__arm__)
#define HOST_MACHINE EM_ARM
#else
#define HOST_MACHINE EM_NONE
#endif

/* Returns from the calling function if `call` gives a result other than 0. */
#define CHECK(call)                     \
	do {                            \
		int result_ = (call);   \
		if (UNLIKELY(result_))  \
			return result_; \
	} while (0)

static inline void restore_errno(const int *saved)
{
	errno = *saved;
}

/* errno gets its present value back when the scope is left. */
#define KEEP_ERRNO CLEANUP(restore_errno) __attribute__((unused)) const int saved_errno_ = errno

/* Copies a sized struct of any version into one of the current version. NULL gives the defaults. */
MUST_USE int sonde_take_sized(void *own, size_t own_size, const void *given);

/* Also fills in the defaults, checks the lines and calls, and drops the lines beyond the code. */
MUST_USE int sonde_take_code(struct sonde_jit_code *own, const struct sonde_jit_code *given);

/* Where the code of an entry in `lines` ends. */
static inline uint32_t line_end(const struct sonde_jit_code *code, size_t index)
{
	return index + 1 < code->line_count ? code->lines[index + 1].offset : code->code_size;
}
