#include "engine/symbolize.h"

#include "base/parallel.h"
#include "base/prefetch.h"
#include "base/sort.h"
#include "engine/function_bounds.h"
#include "engine/jit_detail.h"
#include "format/jit_name.h"
#include "image/demangle.h"
#include "image/demangle/ada.h"
#include "image/names.h"
#include "image/source.h"
#include "runtime/library.h"
#include "timeline/managed.h"

enum {
	FETCH_AHEAD = 4
};

struct keyed_frame {
	uint64_t key;
	struct frame *frame;
};

/* The frames of one object. */
struct share {
	struct keyed_frame *frames;
	size_t count;
};

struct job {
	const struct binaries *binaries;
	const struct symbolize_options *options;
	VECTOR(struct share) shares;
};

struct namer {
	const struct symbolize_options *options;
	struct binary *binary;
	struct buffer scratch;
	source_frames source;
	const struct frame *last_jit_frame;
	bool is_injected; /* see object_is_injected() */
};

/* `name` lasts as long as the binary, and so does the result. */
static struct error *shown_name(struct namer *namer, const char *name, const char **shown)
{
	*shown = name;
	if (!name || namer->options->keep_mangled || !(demangle_may_apply(name) || demangle_may_be_ada(name)))
		return NULL;

	const char **known = map_put(&namer->binary->shown_names, &name);

	TRY_ALLOC(known);
	if (!*known) {
		namer->scratch.size = 0;
		*known =
			image_demangle(namer->binary->image, name, &namer->scratch)
				? arena_copy(&namer->binary->arena, namer->scratch.bytes, namer->scratch.size)
				: name;
		TRY_ALLOC(*known && !namer->scratch.failed);
	}
	*shown = *known;
	return NULL;
}

static bool wants_source(const struct namer *namer)
{
	return namer->options->inlines || namer->options->detail >= DETAIL_LINES;
}

/* Gives the frame the lines and inlined calls in `namer->source`. */
static struct error *add_source(struct namer *namer, struct frame *frame)
{
	const source_frames *source = &namer->source;

	if (!source->count)
		return NULL;

	const struct source_frame *line = namer->options->inlines ? vector_last(source) : &source->items[0];

	frame->location.file = line->file;
	frame->location.line = line->line;
	if (!namer->options->inlines || source->count == 1)
		return NULL;

	struct source_location *inlined =
		arena_zero(&namer->binary->arena, source->count - 1, sizeof(*inlined));

	TRY_ALLOC(inlined);
	for (size_t i = 0; i + 1 < source->count; i++) {
		const struct source_frame *call = &source->items[i];

		inlined[i] = (struct source_location){ NULL, call->file, call->line };
		TRY(shown_name(namer, call->function ? call->function : UNKNOWN_NAME, &inlined[i].symbol));
	}
	frame->inlined = inlined;
	frame->inlined_count = source->count - 1;
	return NULL;
}

/*
 * A call can be the last instruction of its function, so a return address goes by the byte before it.
 * But one at the very start of a function may be no return address at all: an interrupt in the kernel, or a
 * trampoline that a signal handler returns to. Sets `*at` to the address that names the frame.
 */
static struct error *find_symbol(struct binary *binary, const struct frame *frame, struct elf_address *at,
				 const struct image_symbol **symbol)
{
	const struct image_symbol *before;

	*at = frame->address;
	TRY(function_at(binary, frame->key.object, *at, symbol));
	if (!frame->key.is_return)
		return NULL;
	if (*symbol && (*symbol)->start < at->value) {
		at->value--;
		return NULL;
	}
	TRY(function_at(binary, frame->key.object, ELF_ADDRESS(at->value - 1), &before));
	if (!*symbol || (before && frame->key.mode != PERF_RECORD_MISC_KERNEL)) {
		at->value--;
		*symbol = before;
	}
	return NULL;
}

static enum unnamed why_no_image(const struct frame *frame, enum image_status status)
{
	if (object_is_jit_memfd(frame->key.object))
		return frame->key.has_jit_names ? UNNAMED_JIT_GAP : UNNAMED_NO_JIT_NAMES;
	if (status == IMAGE_MISMATCH)
		return UNNAMED_BINARY_CHANGED;
	return status == IMAGE_MISSING ? UNNAMED_BINARY_MISSING : UNNAMED_BINARY_UNREADABLE;
}

static struct error *name_in_binary(struct namer *namer, struct frame *frame)
{
	struct image *image = namer->binary->image;
	const struct image_symbol *symbol = NULL;
	struct elf_address at = { 0 };
	bool full = true;

	if (image_address_of(image, FILE_OFFSET(frame->key.offset - frame->key.is_return), &at)) {
		frame->address.value = at.value + frame->key.is_return;
		TRY(find_symbol(namer->binary, frame, &at, &symbol));
		if (wants_source(namer) && (!namer->options->only_managed || namer->is_injected)) {
			TRY(image_source_at(image, at, namer->options->detail >= DETAIL_LINES,
					    &namer->source));
			TRY(add_source(namer, frame));
		}
	}
	if (symbol) {
		frame->symbol_start = symbol->start;
		frame->symbol_offset = frame->address.value - symbol->start;
		if (!symbol->nameless)
			return shown_name(namer, symbol->name, &frame->location.symbol);
		frame->function = symbol->name;
	}
	if (image_problem(image)) {
		frame->unnamed = why_no_image(frame, image_status(image));
		return NULL;
	}
	TRY(image_has_full_symbols(image, &full));
	frame->unnamed = full ? UNNAMED_NO_SYMBOL : UNNAMED_STRIPPED;
	return NULL;
}

static const char *language_of_jit(const struct symbolize_options *options, const char *name)
{
	for (size_t i = 0; runtime_table[i]; i++) {
		const struct runtime_library *library = runtime_table[i]->library;

		if (library && (!library->jit_binary || options->mapped_runtimes >> i & 1) &&
		    patterns_match(library->jit_names, name))
			return runtime_table[i]->language;
	}
	return NULL;
}

static struct error *name_in_jit(struct namer *namer, struct frame *frame)
{
	const struct frame_key *key = &frame->key;

	frame->symbol_offset = key->offset;
	TRY(shown_name(namer, key->jit->name, &frame->location.symbol));
	if (namer->last_jit_frame && key->jit == namer->last_jit_frame->key.jit) {
		frame->function = namer->last_jit_frame->function;
		frame->tier = namer->last_jit_frame->tier;
		frame->language = namer->last_jit_frame->language;
	} else {
		frame->language = language_of_jit(namer->options, frame->location.symbol);
		TRY_ALLOC(jit_name_split(frame->location.symbol, &namer->binary->arena, &frame->function,
					 &frame->tier));
	}
	namer->last_jit_frame = frame;
	if (!wants_source(namer))
		return NULL;
	TRY(jit_source_at(namer->binary, key->jit, key->offset - key->is_return,
			  namer->options->detail >= DETAIL_LINES, &namer->source));
	return add_source(namer, frame);
}

static struct error *name_interpreted(struct namer *namer, struct frame *frame)
{
	const struct managed_function *function =
		managed_function_at(frame->key.object->functions, frame->key.offset);

	frame->address.value = 0;
	frame->location =
		(struct source_location){ function->symbol, function->file, (uint32_t)frame->key.offset };
	frame->language = function->is_label ? NULL : function->language;
	TRY_ALLOC(jit_name_split(function->symbol, &namer->binary->arena, &frame->function, &frame->tier));
	return NULL;
}

static struct error *name_frame(struct namer *namer, struct frame *frame)
{
	const struct frame_key *key = &frame->key;

	if (key->jit)
		return name_in_jit(namer, frame);
	if (key->object->kind == OBJECT_MANAGED)
		return name_interpreted(namer, frame);
	if (key->object->kind == OBJECT_KERNEL_SYMBOL) {
		frame->location.symbol = key->object->name;
		frame->symbol_offset = key->offset;
	} else if (key->object->kind == OBJECT_JIT) {
		frame->unnamed = key->has_jit_names ? UNNAMED_JIT_GAP : UNNAMED_NO_JIT_NAMES;
	} else if (key->object->kind == OBJECT_MEMORY || !key->executable) {
		frame->unnamed = UNNAMED_NOT_CODE;
	} else {
		return name_in_binary(namer, frame);
	}
	return NULL;
}

/* Neighbours in the code share their function, and their place in its tables. */
static bool sort_by_place(const struct share *share)
{
	for (size_t i = 0; i < share->count; i++) {
		const struct frame_key *key = &share->frames[i].frame->key;

		share->frames[i].key = key->jit ? (uintptr_t)key->jit : key->offset;
	}
	return sort_by_key(share->frames, share->count, sizeof(*share->frames));
}

static enum code_kind kind_of(const struct frame *frame)
{
	if (frame->key.mode == PERF_RECORD_MISC_KERNEL || frame->key.mode == PERF_RECORD_MISC_GUEST_KERNEL)
		return CODE_KERNEL;
	if (frame->key.object && frame->key.object->kind == OBJECT_MANAGED)
		return managed_function_at(frame->key.object->functions, frame->key.offset)->is_label
			       ? CODE_LABEL
			       : CODE_INTERPRETED;
	return frame->key.jit || frame->unnamed == UNNAMED_NO_JIT_NAMES || frame->unnamed == UNNAMED_JIT_GAP
		       ? CODE_JIT
		       : CODE_NATIVE;
}

static void fetch_frame(const struct frame *frame)
{
	prefetch(frame);
	prefetch(&frame->symbol_start);
	prefetch(&frame->language);
}

static struct error *name_share(void *context, unsigned worker, size_t index)
{
	const struct job *job = context;
	const struct share *share = &job->shares.items[index];
	struct namer namer = { job->options,
			       .is_injected = object_is_injected(share->frames[0].frame->key.object) };

	TRY_ALLOC(sort_by_place(share));

	struct error *error =
		binaries_acquire(job->binaries, share->frames[0].frame->key.object, &namer.binary);

	(void)worker;
	for (size_t i = 0; !error && i < share->count; i++) {
		struct frame *frame = share->frames[i].frame;

		if (i + FETCH_AHEAD < share->count)
			fetch_frame(share->frames[i + FETCH_AHEAD].frame);
		error = name_frame(&namer, frame);
		frame->function = frame->function ? frame->function : frame->location.symbol;
		frame->kind = kind_of(frame);
		if (namer.is_injected && frame->location.symbol)
			frame->language = language_of_jit(namer.options, frame->location.symbol);
	}
	binary_release(&namer.binary);
	buffer_free(&namer.scratch);
	vector_free(&namer.source);
	return error;
}

/* The longest work goes first, so that no thread is left with it at the end. */
static size_t expected_work(const struct share *share)
{
	return share->frames[0].frame->key.object->identity.kind == IMAGE_KERNEL ? SIZE_MAX : share->count;
}

static int compare_shares(const void *left, const void *right)
{
	return COMPARE(expected_work(right), expected_work(left));
}

struct error *symbolize(struct frame *const *frames, size_t count, const struct binaries *binaries,
			const struct symbolize_options *options, unsigned jobs)
{
	CLEANUP(vector_cleanup) VECTOR(struct keyed_frame) mapped = { 0 };
	struct job job = { binaries, options };

	for (size_t i = 0; i < count; i++) {
		struct frame *frame = frames[i];
		bool here = frame->key.mode == PERF_RECORD_MISC_KERNEL ||
			    frame->key.mode == PERF_RECORD_MISC_USER;

		/* A frame filter made it, of what was named already. */
		if (frame->host || (frame->kind == CODE_LABEL && !frame->key.object))
			continue;
		frame->address.value = frame->key.offset;
		frame->kind = kind_of(frame);
		if (!frame->key.object)
			frame->unnamed = here ? UNNAMED_UNMAPPED : UNNAMED_OTHER_MACHINE;
		else if (options->detail != DETAIL_NONE)
			TRY_ALLOC(vector_push(&mapped, (struct keyed_frame){ frame->key.object->id, frame }));
	}
	TRY_ALLOC(vector_sort_by_key(&mapped));
	vector_for_each(frame, &mapped) {
		if (frame == mapped.items || frame[-1].key != frame[0].key)
			TRY_ALLOC(vector_push(&job.shares, (struct share){ frame, 0 }));
		vector_last(&job.shares)->count++;
	}
	vector_sort(&job.shares, compare_shares);

	struct error *error = parallel_for(jobs, job.shares.count, name_share, &job);

	vector_free(&job.shares);
	return error;
}
