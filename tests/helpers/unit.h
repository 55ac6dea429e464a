/* cmocka with the headers that it needs first, and assertions on error objects. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* About how many times slower this build is, for tests that do less there. */
#if defined(__SANITIZE_THREAD__)
#define SLOWDOWN 29
#elif defined(__SANITIZE_ADDRESS__)
#define SLOWDOWN 7
#else
#define SLOWDOWN 1
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call)                                  \
	do {                                             \
		struct error *error_ = (call);           \
		if (error_)                              \
			fail_msg("%s", error_->message); \
	} while (0)

/* `call` must fail with a message that holds `text`. */
#define assert_fails(call, text)                                                                       \
	do {                                                                                           \
		struct error *error_ = (call);                                                         \
		if (!error_ || !strstr(error_->message, text))                                         \
			fail_msg("wanted '%s', got '%s'", text, error_ ? error_->message : "success"); \
		error_destroy(error_);                                                                 \
	} while (0)
