/*
 * How a cost is spread from the start of a run to its end.
 *
 * Where functions take turns in a loop, one run holds many trials. The samples are placed from 0 to 1 within
 * their thread, and summed under the slowest cosines. The plain sum is the wave of frequency 0, so how far
 * two runs differ in the other waves shows how far chance moves the sum. The loop's own beat is too fast to
 * show, and the program's phases are in both runs and cancel.
 */
#pragma once

#include "analysis/stacks/stack_list.h"

enum {
	COURSE_WAVES = 8,
	COURSE_SLICES = 16
};

/* In periods. */
struct course {
	double sum, waves[COURSE_WAVES];
	double squares; /* the sum of the squared periods */
	double aside; /* what is not in the busiest thread of its run */
	uint32_t slices; /* a bit for each part of the run that has a sample */
};

typedef VECTOR(struct course) course_list;

/* Gives each listed stack its course. The profile must list its samples, and keep threads apart. */
MUST_USE struct error *courses_trace(const struct stack_list *list, course_list *courses);

void course_add(struct course *sum, const struct course *course);

/* Whether it has samples nearly all along. */
bool course_is_steady(const struct course *course);
