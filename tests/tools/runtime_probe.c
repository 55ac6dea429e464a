/*
 * Runs a runtime's reader without the recorder, on a command once that has written to its standard output.
 *
 *	runtime_probe list                           names the runtimes that have a reader
 *	runtime_probe save PREFIX COUNT COMMAND...   saves images of threads with frames, as PREFIX0, ...
 *	runtime_probe replay IMAGE...
 *	runtime_probe step COUNT COMMAND...          walks after each of so many instructions
 *
 * Each walk prints one line: `failed`, or fields with tabs between them. A field is `SYMBOL@LINE`, an address
 * with its code's name, or the end of a segment: `|loop`, `|unplaced`, `|machine` or `|sampled`.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "tracee.h"

enum {
	MAX_TRIES = 200 /* for each image */
};

static struct saved_image *noting;

static void note_read(uint64_t address, size_t size)
{
	if (noting && size)
		require(vector_push(&noting->reads, (struct remote_range){ address, size }), "out of memory");
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's --wrap gives these
 * names */
#define NOTE_READS(name, second, third, size)                                                  \
	bool __real_##name(struct runtime_memory *memory, uint64_t address, second, third);    \
	bool __wrap_##name(struct runtime_memory *memory, uint64_t address, second, third);    \
	bool __wrap_##name(struct runtime_memory *memory, uint64_t address, second a, third b) \
	{                                                                                      \
		note_read(address, size);                                                      \
		return __real_##name(memory, address, a, b);                                   \
	}

NOTE_READS(memory_read, void *, size_t, b)
NOTE_READS(memory_read_uncached, void *, size_t, b)
NOTE_READS(memory_append, size_t, struct buffer *, a)
NOTE_READS(memory_append_string, size_t, struct buffer *, min_u64(a, 32))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static void print_segment(const struct runtime_walk *walk, const struct runtime_segment *segment)
{
	for (uint32_t i = 0; i < segment->count; i++) {
		const struct runtime_frame *frame = &walk->frames.items[segment->first + i];

		if (frame->function)
			printf("%s@%u\t", frame->function->symbol, frame->line);
		else
			printf("0x%" PRIx64 " %s\t", frame->address,
			       frame->code ? frame->code->code.name ?: "" : "");
	}
	if (segment->is_machine)
		printf("|%s\t", segment->place ? "machine" : "sampled");
	else
		printf("|%s\t", segment->place ? "loop" : "unplaced");
}

static void print_walk(const struct runtime_walk *walk, bool is_whole)
{
	for (size_t i = 0; is_whole && i < walk->segments.count; i++)
		print_segment(walk, &walk->segments.items[i]);
	puts(is_whole ? "" : "failed");
}

static struct runtime_instance *attach(struct saved_image *image)
{
	struct runtime_attachment attachment;
	struct runtime_instance *instance = saved_image_attach(image, &attachment);

	require(instance, "cannot attach to %s %s: %s", image->head.runtime, attachment.version,
		attachment.problem);
	return instance;
}

/* The second walk has facts, and so may read other things. */
static bool walk_twice(struct runtime_walk *walk, struct saved_image *image)
{
	struct runtime_instance *instance = attach(image);

	image->head.attach_reads = image->reads.count;

	bool is_whole = saved_image_walk(image, walk, instance, saved_image_memory(image));

	noting = NULL;
	is_whole = is_whole && saved_image_walk(image, walk, instance, saved_image_memory(image));
	if (!image->process.read || (is_whole && walk->frames.count))
		print_walk(walk, is_whole);
	instance_release(instance);
	return is_whole && walk->frames.count;
}

static void save(struct runtime_walk *walk, struct tracee *tracee, const char *prefix, unsigned count)
{
	char path[4096];

	for (unsigned saved = 0, turn = 0; saved < count; turn++) {
		require(turn < MAX_TRIES * count, "no thread has frames");
		usleep(5000);

		struct saved_image image = tracee_image(tracee, tracee_stop(tracee, turn));

		noting = &image;
		if (walk_twice(walk, &image)) {
			snprintf(path, sizeof(path), "%s%u", prefix, saved++);
			require(!saved_image_write(&image, path), "cannot write %s", path);
		}
		tracee_resume(image.head.tid);
		saved_image_free(&image);
	}
}

static void replay(struct runtime_walk *walk, char **paths)
{
	for (struct saved_image image; *paths; paths++) {
		require(!saved_image_read(*paths, &image), "cannot read %s", *paths);
		walk_twice(walk, &image);
		saved_image_free(&image);
	}
}

static void step(struct runtime_walk *walk, struct tracee *tracee, unsigned count)
{
	struct saved_image image = tracee_image(tracee, tracee_stop(tracee, 0));
	struct runtime_instance *instance = attach(&image);

	while (count--) {
		tracee_step(image.head.tid);
		tracee_registers(image.head.tid, &image.head.registers);
		print_walk(walk, saved_image_walk(&image, walk, instance, image.process));
	}
	instance_release(instance);
	saved_image_free(&image);
}

int main(int count, char **arguments)
{
	struct runtime_walk *walk = walk_create(arch_native(), CLOCK_MONOTONIC);
	const char *mode = count > 1 ? arguments[1] : "";
	struct tracee tracee;

	require(walk, "out of memory");
	if (!strcmp(mode, "list")) {
		for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
			if ((*runtime)->walk)
				puts((*runtime)->name);
	} else if (!strcmp(mode, "replay")) {
		replay(walk, arguments + 2);
	} else if (!strcmp(mode, "save") && count > 4) {
		tracee_start(&tracee, arguments + 4);
		save(walk, &tracee, arguments[2], strtoul(arguments[3], NULL, 10));
		tracee_kill(&tracee);
	} else {
		require(!strcmp(mode, "step") && count > 3, "usage: runtime_probe list | save PREFIX COUNT "
							    "COMMAND... | replay IMAGE... | step COUNT "
							    "COMMAND...");
		tracee_start(&tracee, arguments + 3);
		step(walk, &tracee, strtoul(arguments[2], NULL, 10));
		tracee_kill(&tracee);
	}
	walk_destroy(walk);
	return 0;
}
