#include "analysis/annotation/search.h"

#include "analysis/annotation/code.h"
#include "base/text.h"
#include "engine/cures.h"
#include "engine/findings.h"
#include "image/demangle.h"
#include "image/names.h"

enum {
	SUGGESTIONS = 3,
	MAX_SUGGESTION_SIZE = 100 /* a longer name is given without its template arguments */
};

struct symbol_place {
	const struct object *object;
	uint64_t start;
};

struct search {
	const struct recordings *recordings;
	const struct profile *profile;
	const sampled_functions *functions;
	const char *name;
	struct function_choice *choice;
	const struct object *object; /* whose symbols are being visited */
	VECTOR(struct symbol_place) symbols; /* all of that name, sampled or not */
	struct buffer scratch;
	source_frames frames;
};

typedef struct error *matcher(struct search *search, const struct sampled_function *function, bool *matches);

static bool is_named(struct search *search, const char *raw)
{
	return name_is_variant(raw, search->name) ||
	       name_is_variant(demangled(raw, &search->scratch), search->name);
}

/* "py::NAME:FILE", where the name may be no word, as "<module>" and "block in Foo#[]" are not. */
static bool has_plain_name(const char *symbol, const char *name)
{
	const char *start = strstr(symbol, "::");

	return start && text_starts_with(start + 2, name) &&
	       text_starts_with(start + 2 + strlen(name), ":") && start[3 + strlen(name)] != ':';
}

static struct error *match_name(struct search *search, const struct sampled_function *function, bool *matches)
{
	const struct frame *frame = function->frame;
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol = NULL;

	if (frame->kind == CODE_INTERPRETED) {
		*matches = text_is_any(search->name, frame->function, frame->location.symbol) ||
			   name_has_word(frame->function, search->name) ||
			   has_plain_name(frame->function, search->name);
		return NULL;
	}
	if (frame->key.jit) {
		*matches = name_has_word(frame->function, search->name) ||
			   name_has_word(frame->key.jit->name, search->name);
		return NULL;
	}
	TRY(binaries_acquire(function->source.binaries, frame->key.object, &binary));
	if (binary->image && !frame_is_nameless(frame))
		TRY(image_find_symbol(binary->image, frame->address, &symbol));
	*matches = is_named(search, frame->function) || (symbol && is_named(search, symbol->name));
	return NULL;
}

static struct error *match_alias(struct search *search, const struct sampled_function *function,
				 bool *matches)
{
	vector_for_each(symbol, &search->symbols)
		*matches |= symbol->object == function->frame->key.object &&
			    symbol->start == function->frame->symbol_start;
	return NULL;
}

static struct error *match_word(struct search *search, const struct sampled_function *function, bool *matches)
{
	*matches = !frame_is_nameless(function->frame) &&
		   name_has_word(demangled(function->frame->function, &search->scratch), search->name);
	return NULL;
}

/* Keeps the name under which the listing will show the inlined function that matched. */
static struct error *keep_inlined_name(struct search *search, const struct function_code *code,
				       const char *raw)
{
	const char *shown = code->source->keep_mangled
				    ? raw
				    : image_demangled(code->binary->image, raw, &search->scratch);

	search->choice->inlined = arena_string(&search->choice->arena,
					       name_has_word(shown, search->name) ? search->name : shown);
	TRY_ALLOC(search->choice->inlined);
	return NULL;
}

static struct error *match_inlined(struct search *search, const struct sampled_function *function,
				   bool *matches)
{
	CLEANUP(function_code_close) struct function_code code = { 0 };

	TRY(function_code_open(&code, function));
	vector_for_each(place, &function->places) {
		TRY(function_code_source(&code, place->offset, false, &search->frames));
		for (size_t i = 0; i + 1 < search->frames.count; i++) {
			const char *raw = search->frames.items[i].function;

			*matches = raw &&
				   (!strcmp(raw, search->name) ||
				    name_has_word(image_demangled(code.binary->image, raw, &search->scratch),
						  search->name));
			if (*matches)
				return keep_inlined_name(search, &code, raw);
		}
	}
	return NULL;
}

/* Does nothing once something is chosen. */
static struct error *choose(struct search *search, matcher *match)
{
	if (search->choice->functions.count)
		return NULL;
	vector_for_each(function, search->functions) {
		bool matches = false;

		TRY(match(search, function, &matches));
		TRY_ALLOC(!search->scratch.failed &&
			  (!matches || vector_push(&search->choice->functions, function)));
	}
	return NULL;
}

static struct error *keep_symbol(void *context, const char *name, struct elf_address start)
{
	struct search *search = context;

	if (is_named(search, name))
		TRY_ALLOC(
			vector_push(&search->symbols, (struct symbol_place){ search->object, start.value }));
	return NULL;
}

/* Looks through the whole symbol table of each binary that has samples. */
static struct error *find_symbols(struct search *search)
{
	CLEANUP(interner_free) struct interner seen = { 0 };

	for (uint32_t id = 0; id < profile_frame_count(search->profile); id++) {
		CLEANUP(binary_release) struct binary *binary = NULL;
		const struct frame *frame = profile_frame(search->profile, id);
		struct code_source source = recordings_locate(search->recordings, &frame);
		uint32_t known = interner_count(&seen);

		search->object = frame->key.object;
		if (!search->object || search->object->kind != OBJECT_BINARY)
			continue;
		TRY_ALLOC(interner_add(&seen, &(uintptr_t){ (uintptr_t)search->object }, sizeof(uintptr_t)) !=
			  NO_ID);
		if (interner_count(&seen) == known)
			continue;
		TRY(binaries_acquire(source.binaries, search->object, &binary));
		TRY(image_visit_symbols(binary->image, keep_symbol, search));
	}
	return NULL;
}

static const char *nearest_name(const struct search *search, const char *const *taken, size_t taken_count)
{
	uint32_t min = UINT32_MAX;
	const char *nearest = NULL;

	vector_for_each(function, search->functions) {
		const char *name = function->frame->function;
		uint32_t distance = name_distance(name, search->name);

		for (size_t i = 0; i < taken_count && distance < min; i++)
			if (!strcmp(taken[i], name))
				distance = UINT32_MAX;
		if (distance < min) {
			min = distance;
			nearest = name;
		}
	}
	return nearest;
}

static void suggest_names(const struct search *search, struct buffer *cure)
{
	const char *names[SUGGESTIONS];
	size_t count = 0;

	for (; count < SUGGESTIONS && (names[count] = nearest_name(search, names, count)); count++) {
		char generic[NAME_GENERIC_SIZE];
		bool shortens = strlen(names[count]) > MAX_SUGGESTION_SIZE &&
				name_make_generic(names[count], generic);

		if (!shortens || !strstr(buffer_text(cure), generic))
			buffer_printf(cure, "%s'%s'", count ? ", " : "the nearest names with samples: ",
				      shortens ? generic : names[count]);
	}
	if (!count)
		buffer_string(cure, "`sonde report` lists the functions that have");
}

/* The function may well have samples, in the object that has the most without a name. */
static struct error *suggest_unnamed(const struct search *search, struct buffer *cure)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };

	TRY(unnamed_groups_find(search->profile->dictionary, &groups));
	vector_for_each(group, &groups) {
		const struct engine *engine = recordings_locate(search->recordings, &group->frame).engine;
		const struct frame *frame = group->frame;

		if (!engine || !frame->key.object || frame->unnamed == UNNAMED_NOT_CODE ||
		    frame->unnamed == UNNAMED_NO_SYMBOL)
			continue;
		buffer_printf(cure,
			      "; or it is among the samples without a name in %s: ", frame->key.object->path);
		return findings_explain(engine, group, cure);
	}
	return NULL;
}

static struct error *explain_no_samples(const struct search *search)
{
	struct error *error = error_new(ERROR_UNAVAILABLE, "%s in %s has no samples of its own", search->name,
					search->symbols.items[0].object->name);
	const char *rate = cure_for_rate(recordings_first(search->recordings), false);
	bool has_stacks = false;

	vector_for_each(event, &search->profile->dictionary->events)
		has_stacks |= event_has_stacks(*event);
	return error_with_cure(error,
			       "%s`sonde report -S '%s'` shows the time in what it calls; to catch a brief "
			       "function, record for longer or with %s",
			       has_stacks ? "" : "on a recording made with -g, ", search->name, rate);
}

static struct error *explain_nothing_found(const struct search *search)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };

	if (search->symbols.count)
		return explain_no_samples(search);
	suggest_names(search, &cure);
	TRY(suggest_unnamed(search, &cure));
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "no function named '%s' has samples", search->name), "%s",
		buffer_text(&cure));
}

static struct error *run_search(struct search *search)
{
	TRY(choose(search, match_name));
	if (!search->choice->functions.count)
		TRY(find_symbols(search));
	TRY(choose(search, match_alias));
	if (!search->symbols.count)
		TRY(choose(search, match_word));
	TRY(choose(search, match_inlined));
	return search->choice->functions.count ? NULL : explain_nothing_found(search);
}

struct error *function_choice_search(struct function_choice *choice, const struct recordings *recordings,
				     const struct profile *profile, const sampled_functions *functions,
				     const char *name)
{
	struct search search = { recordings, profile, functions, name, choice };
	struct error *error = run_search(&search);

	vector_free(&search.symbols);
	vector_free(&search.frames);
	buffer_free(&search.scratch);
	return error;
}

void function_choice_free(struct function_choice *choice)
{
	vector_free(&choice->functions);
	arena_free(&choice->arena);
}
