#include "engine/cures.h"

#include "engine/internal.h"
#include "timeline/jit/compilers.h"

struct error *object_language(const struct engine *engine, const struct object *object,
			      enum language *language)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	*language = LANG_UNKNOWN;
	if (!object || object->kind != OBJECT_BINARY)
		return NULL;
	TRY(binaries_acquire(&engine->binaries, object, &binary));
	*language = image_language(binary->image);
	return NULL;
}

struct error *frame_language(const struct engine *engine, const struct frame *frame, enum language *language)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct object *object = frame->key.object;
	const struct image_symbol *symbol = NULL;

	*language = frame->kind == CODE_KERNEL ? LANG_KERNEL : language_of_source(frame->location.file);
	if (*language || !object || object->kind != OBJECT_BINARY || frame->key.jit)
		return NULL;
	TRY(binaries_acquire(&engine->binaries, object, &binary));
	if (frame->location.symbol)
		TRY(image_find_symbol(binary->image, frame->address, &symbol));
	*language = symbol ? language_of_symbol(symbol->name) : LANG_UNKNOWN;
	*language = *language ? *language : image_language(binary->image);
	return NULL;
}

/* -F is refused beside -c, and the analysis commands have another use for both letters. */
const char *cure_spell_rate(struct rate_change change)
{
	if (change.of_calls)
		return change.fewer ? "fewer functions" : "--every-call";
	if (change.by_frequency && change.for_analysis)
		return change.fewer ? "a lower --freq" : "a higher --freq";
	if (change.by_frequency)
		return change.fewer ? "a lower -F" : "a higher -F";
	if (change.for_analysis)
		return change.fewer ? "a longer period (--record '-c N')"
				    : "a shorter period (--record '-c N')";
	return change.fewer ? "a larger -c" : "a smaller -c";
}

const char *cure_for_rate(const struct engine *engine, bool fewer)
{
	struct rate_change change = { .fewer = fewer, .for_analysis = engine->records_itself };

	vector_for_each(event, &engine->metadata->events) {
		change.by_frequency |= (*event)->attr.freq;
		change.of_calls |= (*event)->meaning == SAMPLE_IS_CALL;
	}
	return cure_spell_rate(change);
}

const char *cure_for_rings(bool for_analysis, bool lacks_memory)
{
	if (lacks_memory)
		return "more locked memory for the ring buffers (`ulimit -l`)";
	return for_analysis ? "larger ring buffers (--record '-m SIZE')" : "a larger -m";
}

const char *cure_for_recorded_rings(const struct engine *engine)
{
	return cure_for_rings(engine->records_itself,
			      engine->metadata->copy_limit.limit == COPY_LIMIT_LOCKED_MEMORY);
}

const char *cure_for_copies(bool for_analysis, bool unwinds)
{
	if (!unwinds)
		return "";
	return for_analysis ? "; --record '--call-graph fp' copies no stacks, and loses fewer"
			    : "; --call-graph fp copies no stacks, and loses fewer";
}

void cure_explain_copy_limit(struct copy_limit_chunk chunk, bool for_analysis, struct buffer *text)
{
	if (chunk.limit == COPY_LIMIT_RING_SIZE)
		buffer_printf(text, "ring buffers of %u KB are too small for a large copy, so record with %s",
			      chunk.ring_kilobytes, for_analysis ? "--record '-m 512K'" : "-m 512K");
	else if (chunk.limit == COPY_LIMIT_LOCKED_MEMORY)
		buffer_printf(text,
			      "the limit of locked memory left ring buffers of only %u KB, so end your other "
			      "recordings, or raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb",
			      chunk.ring_kilobytes);
	else if (chunk.limit == COPY_LIMIT_RATE)
		buffer_printf(text,
			      "a larger copy would lose samples at this rate, so for whole stacks record "
			      "with --freq %d or less",
			      COPY_LIMIT_FULL_RATE);
}

void cure_explain_no_mapping(const struct engine *engine, struct buffer *text)
{
	/* Ticks that the kernel missed count as lost too, but only a full ring buffer drops mappings. */
	if (engine->scanner.counts.by_type[PERF_RECORD_LOST])
		buffer_printf(text, "records were lost, so record again with %s",
			      cure_for_recorded_rings(engine));
	else
		buffer_string(text, "that is usual for a moment during exec, and where a recording is cut "
				    "short or was made without mmap records");
}

void cure_append_record_option(const struct engine *engine, const char *option, struct buffer *cure)
{
	buffer_printf(cure, engine->records_itself ? "--record '%s'" : "%s", option);
}

struct error *cure_explain_stripped(const struct engine *engine, const struct object *object,
				    struct buffer *text)
{
	enum language language;

	TRY(object_language(engine, object, &language));
	if (language == LANG_KERNEL)
		buffer_string(text,
			      "it lists only its exported functions; install the kernel's debug package");
	else
		buffer_printf(
			text,
			"it is stripped; install its debug package (-dbg or -dbgsym), or build it %s, and "
			"record again",
			language_keep_symbols(language));
	return NULL;
}

void cure_explain_no_jit_names(const struct engine *engine, const struct object *object, struct buffer *text)
{
	enum jit_compiler compiler = jit_compiler_of(engine->timeline, object);
	const struct jit_compiler_traits *traits = jit_compiler_traits(compiler);
	bool by_sonde = timeline_was_followed(engine->timeline);

	buffer_printf(text, "this is generated code, and %s left no jitdump or perf map; ",
		      traits->name ?: "the process");
	if (!compiler)
		buffer_string(text,
			      "sonde knows no switch for this JIT compiler, so look in its manual for perf "
			      "support, or have it call libsonde-jit");
	else if (compiler == JIT_HOTSPOT && by_sonde)
		buffer_string(text, "record it, as a command or with -p, with --jit=agent");
	else if (compiler == JIT_HOTSPOT)
		buffer_string(text, "record it with `sonde record`, which reads its frames, also with -p");
	else if (traits->needs_flag || by_sonde)
		buffer_printf(text, "start it with %s", traits->for_names);
	else
		buffer_printf(text, "start it under `sonde record`, or with %s", traits->for_names);
}

void cure_append_for_ambiguity(const struct engine *engine, const struct object *object, struct buffer *cure)
{
	if (!timeline_was_followed(engine->timeline))
		buffer_string(cure, "record with `sonde record`, which notes when each function appears");
	else if (!object->is_perf_map)
		buffer_string(cure, "have the runtime stamp its jitdump with CLOCK_MONOTONIC");
	else if (jit_compiler_of(engine->timeline, object) == JIT_NODE)
		buffer_string(cure, "start Node.js with --perf-prof");
	else
		buffer_string(cure,
			      "a perf map has no times, so this takes a runtime that can write a jitdump");
}

void cure_append_for_jit_frames(const struct engine *engine, const struct object *object, struct buffer *cure)
{
	const struct jit_compiler_traits *traits =
		jit_compiler_traits(jit_compiler_of(engine->timeline, object));

	if (traits->for_frame_pointers)
		buffer_printf(cure, "start %s with %s", traits->name, traits->for_frame_pointers);
	else
		buffer_string(
			cure,
			"its JIT compiler must keep frame pointers, or put unwind tables into a jitdump");
}
