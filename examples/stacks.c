/*
 * Prints each sample of a recording with its call stack, innermost first.
 *
 *	cc stacks.c $(pkg-config --cflags --libs sonde) -o stacks && ./stacks perf.data
 */
#include <inttypes.h>
#include <sonde/sonde.h>
#include <stdio.h>

static void print_sample(const struct sonde_sample *sample)
{
	printf("%" PRIu64 " %s thread %d\n", sample->time, sample->event->name, sample->tid);
	for (size_t i = 0; i < sample->depth; i++) {
		const struct sonde_frame *frame = sample->stack[i];

		if (frame->symbol)
			printf("\t%s%s", frame->symbol, frame->inlined ? " (inlined)" : "");
		else
			printf("\t%#" PRIx64 " (%s)", frame->address, frame->unnamed);
		if (frame->file)
			printf(" at %s:%u", frame->file, frame->line);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	struct sonde_options options = { .size = sizeof(options), .flags = SONDE_LINES | SONDE_INLINES };
	struct sonde_recording *recording;
	const struct sonde_sample *sample;
	struct sonde_error *error = sonde_open(argc > 1 ? argv[1] : "perf.data", &options, &recording);
	int status = 0;

	while (!error && !(error = sonde_next_sample(recording, &sample)) && sample)
		print_sample(sample);
	for (size_t i = 0; recording && sonde_get_warning(recording, i); i++)
		fprintf(stderr, "warning: %s\n", sonde_get_warning(recording, i));
	if (error) {
		fprintf(stderr, "%s\n", sonde_error_message(error));
		status = 1;
	}
	sonde_error_free(error);
	sonde_close(recording);
	return status;
}
