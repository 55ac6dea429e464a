/*
 * Error objects. A function that can fail returns NULL or an error that its caller then owns.
 * The message names the cause, with the file and offset where there is one; the cure says what to do.
 * Making an error never fails: without memory the result is the shared out-of-memory error.
 */
#pragma once

#include "base/common.h"

enum error_kind {
	ERROR_NO_MEMORY = 1,
	ERROR_SYSTEM, /* a system call failed; see `errnum` */
	ERROR_FORMAT, /* input that is damaged or of the wrong kind */
	ERROR_USAGE, /* the caller asked for something that makes no sense */
	ERROR_UNAVAILABLE, /* a sound request that this machine or recording cannot serve */
};

struct error {
	enum error_kind kind;
	int errnum;
	char *message;
	char *cure; /* or NULL */
};

#ifdef __clang_analyzer__
/* The analyzer ignores returns_nonnull, and believes _Nonnull only in a system header. */
#pragma clang system_header
#define ERROR_RESULT __attribute__((warn_unused_result)) _Nonnull
#else
#define ERROR_RESULT __attribute__((warn_unused_result, returns_nonnull))
#endif

ERROR_RESULT struct error *error_no_memory(void);
ERROR_RESULT PRINTF_LIKE(2, 3) struct error *error_new(enum error_kind kind, const char *format, ...);

/* The message is followed by ": " and the text of `errnum`. */
ERROR_RESULT PRINTF_LIKE(2, 3) struct error *error_system(int errnum, const char *format, ...);

/* An ERROR_FORMAT that reads "PATH: at offset 0x…: message". */
ERROR_RESULT PRINTF_LIKE(3, 4) struct error *error_at(const char *path, uint64_t offset, const char *format,
						      ...);

/* Sets the cure of `error` and returns it, or else the out-of-memory error in its place. */
ERROR_RESULT PRINTF_LIKE(2, 3) struct error *error_with_cure(struct error *error, const char *format, ...);

/* Accepts NULL. */
void error_destroy(struct error *error);

/* For a step that may fail: destroys the error and returns NULL, unless memory ran out. Accepts NULL. */
MUST_USE struct error *error_tolerate(struct error *error);

/* Returns from the calling function if `call` gives an error. */
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (UNLIKELY(failure_))          \
			return failure_;         \
	} while (0)

/* Returns the out-of-memory error from the calling function if `allocated` is false or NULL. */
#define TRY_ALLOC(allocated)                      \
	do {                                      \
		if (UNLIKELY(!(allocated)))       \
			return error_no_memory(); \
	} while (0)
