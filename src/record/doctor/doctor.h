/*
 * What works on this machine for this user, and how to enable the rest. A check tries the real thing on
 * sonde's own process where it can, since containers and security modules refuse what the sysctls allow.
 * Nothing is changed, and no other process is looked at.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum check_state {
	CHECK_WORKS,
	CHECK_OFF, /* a command enables it */
	CHECK_ABSENT, /* the machine lacks it */
};

struct check {
	const char *name; /* for scripts, so it never changes */
	const char *title;
	enum check_state state;
	struct buffer detail;
	struct buffer cure; /* empty where there is nothing to do */
};

typedef VECTOR(struct check) checks;

/* Appends the checks of events, privileges and limits. The first, "sampling", decides whether sonde works. */
MUST_USE struct error *doctor_check_kernel(checks *all);

/* Appends the checks of debug information and runtimes. */
MUST_USE struct error *doctor_check_software(checks *all);

/* This suits CLEANUP. */
void checks_free(checks *all);

/* The rest serves the two functions that append checks. */

struct check_spec {
	const char *name, *title;
	void (*run)(struct check *check, const void *context);
	const void *context; /* if not that of checks_run() */
};

MUST_USE struct error *checks_run(checks *all, const struct check_spec *specs, size_t count,
				  const void *context);

/* Sets the state, and adds to the detail. `cure` may be NULL. */
PRINTF_LIKE(4, 5)
void check_conclude(struct check *check, enum check_state state, const char *cure, const char *format, ...);
