/*
 * The heavy functions that serve as each other's controls in noise.h, and what they show.
 *
 * - The drift is the typical ratio of up to MAX_CONTROLS of them. If most of them moved by over
 *   DOUBTFUL_DRIFT while MIN_ANCHOR of the cost clearly did not, the drift is taken from that unmoved part. A
 *   factor over 2 is no drift unless the total changed with it.
 * - A function gets wider bounds if it varies within a run, and every function does when the drift is large.
 *
 * With `total`, a function's inclusive cost is meant, and otherwise its own.
 */
#pragma once

#include "analysis/diff/comparison.h"
#include "analysis/diff/scatter.h"

enum {
	MAX_CONTROLS = 50
};

struct control {
	const struct compared *function;
	double ratio; /* its logarithm */
	double counting; /* the variance of that, if samples were independent */
};

struct controls {
	struct comparison *comparison;
	const struct comparison_options *options;
	struct control items[MAX_CONTROLS];
	struct observation observations[MAX_CONTROLS]; /* by control */
	size_t count;
	bool is_anchored; /* most functions moved, and only those that stood still are controls */
	struct scatter scatter;
	struct belief belief; /* from all the controls */
	double drift; /* likewise; its logarithm */
	double *speeds; /* by run: its typical cost, against the mean of its side */
};

MUST_USE struct error *controls_find(struct controls *controls, struct comparison *comparison);

/* Whether the controls other than `function`, which may be NULL, are enough to show the drift. */
bool controls_show_drift(const struct controls *controls, const struct compared *function);

/* Returns the drift, which is 1 unless `drifts`. A function is no evidence about itself. */
double controls_ask_others(const struct controls *controls, const struct compared *function, bool drifts,
			   struct belief *belief);

/* The relative variance of counting if nothing changed. Sets `*common` to the cost in that case. */
double controls_counting_variance(const struct controls *controls, const struct compared *function,
				  bool total, double drift, double *common);

struct variation controls_variation(const struct controls *controls, const struct compared *function,
				    bool total, double counting);

/* Of both sides, so that it says nothing about the change. */
static inline double compared_samples(const struct compared *function, bool total)
{
	const struct weight *weights = total ? function->total : function->self;

	return (double)(weights[0].samples + weights[1].samples);
}

static inline const struct course *compared_courses(const struct compared *function, bool total)
{
	return total ? function->total_course : function->self_course;
}

static inline double compared_mean(const struct comparison_options *options, const struct compared *function,
				   bool total, int side)
{
	return (double)(total ? function->total : function->self)[side].period / options->runs[side];
}
