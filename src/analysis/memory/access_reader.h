/*
 * From one sample to the access that it stands for. Each worker has a reader, which studies an instruction
 * once, however many samples and processes it has.
 */
#pragma once

#include "analysis/memory/accesses.h"

/* What is known about the samples at one frame. */
struct studied_frame {
	struct access_recipe recipe;
	uint32_t frame; /* of the instruction that made the access */
	bool is_studied;

	/* For the reader's owner, which thus finds most samples' accessor without another cache miss. */
	struct accessor_key last_key;
	uint32_t last_accessor; /* plus 1 */
	uint32_t uncounted; /* samples of that accessor */
};

/* Set the first two members, and zero the rest. */
struct access_reader {
	struct worker *worker;
	enum access_source source;
	VECTOR(struct studied_frame) frames; /* by the worker's numbers */
	MAP(struct code_sweep) sweeps; /* by function */
	struct arena code;
	struct register_values registers;
};

struct access_reading {
	struct accessor_key accessor; /* its frame has the worker's number */
	uint64_t address;
	uint64_t stack_pointer; /* or 0 */
	struct studied_frame *studied; /* until the next call */
};

/* A sample on its way through the three steps below. Many take each in turn, so that cache misses overlap. */
struct waiting_sample {
	struct sample sample;
	struct viewpoint from;
	const struct space *space; /* of its task, also in the kernel */
	uint32_t comm, frame;
};

void access_reader_expect(struct access_reader *reader, const struct sample *sample, uint64_t moment,
			  struct waiting_sample *waiting);
void access_reader_place(struct access_reader *reader, struct waiting_sample *waiting);
MUST_USE struct error *access_reader_read(struct access_reader *reader, const struct waiting_sample *waiting,
					  struct access_reading *reading);

void access_reader_free(struct access_reader *reader);
