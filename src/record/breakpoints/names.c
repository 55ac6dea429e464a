#include "record/breakpoints/names.h"

#include <stdio.h>

#include "base/text.h"
#include "engine/function_bounds.h"
#include "image/demangle.h"
#include "image/language.h"
#include "image/name_match.h"
#include "image/names.h"
#include "image/routine.h"
#include "record/system/mapped_file.h"
#include "timeline/jit/compilers.h"

enum {
	SUGGESTIONS = 4,
	MAX_CANDIDATES_SHOWN = 8
};

enum likeness {
	UNLIKE,
	HAS_WORD,
	SAME
};

struct search {
	const char *name;
	const char *meaning; /* the generic name of what it was taken for in another binary, or NULL */
	char word[64]; /* a part of the name that a mangled symbol must hold too */
	struct image *image; /* whose symbols are being visited */
	struct buffer text, signature;
	enum likeness best;
	VECTOR(struct breakpoint_match) found;
	struct interner functions; /* their signatures */
	struct interner instances, generics; /* their names, with and without the arguments of templates */
	struct arena *arena;

	struct {
		uint64_t remoteness;
		char *name;
	} nearest[SUGGESTIONS];
};

static void forget_found(struct search *search)
{
	vector_free(&search->found);
	interner_free(&search->functions);
	interner_free(&search->instances);
	interner_free(&search->generics);
}

static void search_free(struct search *search)
{
	buffer_free(&search->text);
	buffer_free(&search->signature);
	forget_found(search);
	for (size_t i = 0; i < SUGGESTIONS; i++)
		free(search->nearest[i].name);
}

/* Finds the last identifier outside brackets. A mangled operator or std abbreviation has none. */
static void find_word(struct search *search)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	size_t depth = 0;

	for (const char *at = search->name; *at;) {
		size_t length = strspn(at, letters);

		if (length && !depth && !(at > search->name && at[-1] == ' '))
			snprintf(search->word, sizeof(search->word), "%.*s", (int)length, at);
		depth += !!strchr("<([", *at) - (depth && strchr(">)]", *at));
		at += length ? length : 1;
	}
	if (strstr(search->name, "operator") || text_starts_with(search->name, "std::"))
		search->word[0] = '\0';
}

/* Returns the function's signature, without the suffixes of clones and versions. */
static const char *signature(struct search *search, const char *raw)
{
	struct buffer *text = &search->signature;

	text->size = 0;
	if (!demangle_signature(raw, text))
		buffer_append(text, raw,
			      name_is_variant(raw, search->name) ? strlen(search->name) : strlen(raw));

	const char *clone = strstr(buffer_text(text), " [clone ");

	if (clone)
		text->size = clone - text->bytes;
	return buffer_text(text);
}

static bool same_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static enum likeness compare(struct search *search, const char *raw)
{
	if (!strstr(raw, search->word))
		return UNLIKE;
	if (name_is_variant(raw, search->name) ||
	    name_is_variant(image_demangled(search->image, raw, &search->text), search->name) ||
	    (strchr(search->name, '(') && same_but_for_spaces(signature(search, raw), search->name)))
		return SAME;
	if (name_has_word(image_demangled(search->image, raw, &search->text), search->name))
		return HAS_WORD;
	return strchr(search->name, '(') && name_has_word(signature(search, raw), search->name) ? HAS_WORD
												: UNLIKE;
}

/* A cold part is jumped to, and a .part goes on with a call that has begun. */
static bool is_entry(const char *raw, const char *name)
{
	const char *version = strchr(raw, '@');

	return !strcmp(raw, name) ||
	       (!strstr(raw, ".cold") && !strstr(raw, ".part.") && (!version || version[1] == '@'));
}

static struct error *consider(void *context, const char *raw, struct elf_address start)
{
	struct search *search = context;
	enum likeness likeness = compare(search, raw);

	if (!likeness || likeness < search->best || !is_entry(raw, search->name))
		return NULL;

	const char *function = signature(search, raw),
		   *shown = image_demangled(search->image, raw, &search->text);
	char name[NAME_GENERIC_SIZE];

	shown = shown == raw ? function : shown;

	const char *generic = name_make_generic(shown, name) ? name : shown;

	if (likeness != SAME && search->meaning && strcmp(generic, search->meaning) != 0)
		return NULL;
	if (likeness > search->best)
		forget_found(search);
	search->best = likeness;
	vector_for_each(match, &search->found)
		if (match->address == start.value)
			return NULL;

	struct breakpoint_match match = { 0, start.value, arena_copy(search->arena, raw, strcspn(raw, "@")),
					  arena_string(search->arena, shown) };

	TRY_ALLOC(match.symbol && match.shown && vector_push(&search->found, match));
	TRY_ALLOC(interner_text(&search->functions, function, strlen(function)) &&
		  interner_text(&search->instances, match.shown, strlen(match.shown)) &&
		  interner_text(&search->generics, generic, strlen(generic)));
	return NULL;
}

/* The instances of a template are one function. Overloads are not, and share the name of an instance. */
static bool is_one_function(const struct search *search)
{
	return interner_count(&search->generics) == 1 &&
	       interner_count(&search->functions) == interner_count(&search->instances);
}

static struct error *keep_matches(struct breakpoint_binary *binary, struct search *search, uint32_t index)
{
	bool has_resolver = false;

	if (!binary->matches.count)
		TRY(breakpoint_entry_find_preemption(binary->image, &binary->preemption,
						     &binary->has_goroutine_register));
	vector_for_each(match, &search->found) {
		match->name = index;
		TRY(image_is_resolver(binary->image, ELF_ADDRESS(match->address), &match->is_resolver));
		has_resolver |= match->is_resolver;
		if (!match->is_resolver)
			TRY(breakpoint_entry_analyse(binary->image, match->address, binary->preemption,
						     &match->entry));
	}
	/* Beside an IFUNC, a plain function of its name is an old version. */
	vector_for_each(match, &search->found)
		if (match->is_resolver == has_resolver)
			TRY_ALLOC(vector_push(&binary->matches, *match));
	return NULL;
}

/* Stripped code goes by "OBJECT+0xSTART". */
static struct error *consider_nameless(struct search *search, const struct breakpoint_binary *binary)
{
	uint64_t start;

	TRY(function_by_start(binary->image, path_last_part(binary->path), search->name, &start));
	return start ? consider(search, search->name, ELF_ADDRESS(start)) : NULL;
}

static struct error *search_binary(struct breakpoint_names *names, struct breakpoint_binary *binary,
				   uint32_t index)
{
	struct breakpoint_name *state = &names->states.items[index];
	CLEANUP(search_free)
	struct search search = { names->request->names[index], state->meaning, .arena = &names->arena };

	/* The loader has private copies of some of libc's functions, which would only take up breakpoints. */
	if (binary->is_loader && !strstr(search.name, "dl_") && !strstr(search.name, "tls_") &&
	    !strstr(search.name, "+0x"))
		return NULL;
	find_word(&search);
	search.image = binary->image;
	TRY(image_visit_symbols(binary->image, consider, &search));
	TRY(consider_nameless(&search, binary));
	TRY_ALLOC(!search.text.failed && !search.signature.failed);
	if (is_one_function(&search) || (search.found.count && search.best == HAS_WORD && state->meaning)) {
		state->is_found = true;
		state->meaning =
			state->meaning
				?: arena_string(&names->arena, interner_get(&search.generics, 0).bytes);
		TRY_ALLOC(state->meaning);
		return keep_matches(binary, &search, index);
	}
	vector_for_each(function, &search.functions.entries)
		TRY_ALLOC(interner_text(&state->candidates, function->bytes, function->size));
	return NULL;
}

static struct error *open_image(uint32_t pid, const struct user_mapping *mapping, struct inode_key key,
				struct image **image)
{
	struct image_identity identity = { IMAGE_FILE, mapping->path };
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct mapped_file file;

	if (mapped_file_read(
		    &(struct file_mapping){ key, pid, mapping->start, mapping->size, 0, mapping->path },
		    &file))
		identity.build_id = file.id;
	for (int attempt = 0;; attempt++) {
		TRY(image_open(&identity, &(struct image_search){ 0 }, image));
		if (!image_problem(*image) || !identity.build_id.size || attempt == 2)
			return NULL;
		image_close(*image);
		path.size = 0;
		buffer_printf(&path, attempt ? "/proc/%u/exe" : "/proc/%u/root", pid);
		buffer_string(&path, attempt ? "" : mapping->path);
		identity.path = buffer_text(&path);
	}
}

struct error *breakpoint_names_binary(struct breakpoint_names *names, uint32_t pid,
				      const struct user_mapping *mapping, struct breakpoint_binary **binary)
{
	struct inode_key key = { mapping->major, mapping->minor, mapping->inode };
	struct breakpoint_binary **known = map_put(&names->binaries, &key);
	const char *name = path_last_part(mapping->path);

	TRY_ALLOC(known);
	*binary = *known;
	if (*binary)
		return NULL;
	*binary = *known = arena_zero(&names->arena, 1, sizeof(**binary));
	TRY_ALLOC(*binary);
	(*binary)->path = arena_string(&names->arena, mapping->path);
	(*binary)->is_libc = text_starts_with_any(name, "libc.so", "libc-2", "ld-musl");
	(*binary)->is_loader = text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-2.");
	names->has_jit |= jit_compiler_in_binary(mapping->path) != JIT_UNKNOWN;
	TRY_ALLOC((*binary)->path);
	TRY(open_image(pid, mapping, key, &(*binary)->image));
	(*binary)->code.image = (*binary)->image;
	for (uint32_t i = 0; i < names->request->count; i++)
		TRY(search_binary(names, *binary, i));
	return NULL;
}

struct error *breakpoint_names_announce(struct breakpoint_names *names, const char *shown, const char *path,
					struct watched_function_chunk fields)
{
	CLEANUP(buffer_free) struct buffer chunk = { 0 };
	uint32_t known = interner_count(&names->announced);

	fields.size = sizeof(fields);
	buffer_append(&chunk, &fields, sizeof(fields));
	buffer_append(&chunk, shown, strlen(shown) + 1);
	buffer_append(&chunk, path, strlen(path) + 1);
	TRY_ALLOC(!chunk.failed && interner_add(&names->announced, chunk.bytes, chunk.size) != NO_ID);
	if (interner_count(&names->announced) > known)
		encode_chunk(names->out, CHUNK_WATCHED_FUNCTION, WATCH_VERSION, chunk.bytes, chunk.size);
	return NULL;
}

static ERROR_RESULT struct error *explain_ambiguity(const char *name, const struct interner *candidates)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	uint32_t count = interner_count(candidates);

	for (uint32_t i = 0; i < min_u64(count, MAX_CANDIDATES_SHOWN); i++)
		buffer_printf(&list, "%s'%s'", i ? ", " : "",
			      (const char *)interner_get(candidates, i).bytes);
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "'%s' is ambiguous: it can mean %u functions", name, count),
		"name one of %s%s", buffer_text(&list), count > MAX_CANDIDATES_SHOWN ? ", and others" : "");
}

struct error *breakpoint_names_check(const struct breakpoint_names *names)
{
	vector_for_each(state, &names->states)
		if (!state->is_found && interner_count(&state->candidates))
			return explain_ambiguity(names->request->names[state - names->states.items],
						 &state->candidates);
	return NULL;
}

struct error *breakpoint_names_check_expressions(const struct breakpoint_names *names, bool is_final)
{
	vector_for_each(state, &names->states)
		if (!state->is_planned && !is_final)
			return NULL;
	return names->plans.request ? capture_plans_check(&names->plans, names->request->returns) : NULL;
}

static struct error *keep_if_near(void *context, const char *raw, struct elf_address start)
{
	struct search *search = context;
	const char *name = image_demangled(search->image, raw, &search->text);
	size_t length = strcspn(name, name == raw ? ".@" : "");
	uint64_t remoteness = name_distance(name, search->name);
	size_t place = 0;

	(void)start;
	if (remoteness == UINT32_MAX)
		return NULL;
	/* Among the symbols that contain the name, the shortest are the nearest. */
	remoteness = remoteness ? remoteness : 1 + length - min_u64(length, strlen(search->name));
	for (size_t i = 0; i < SUGGESTIONS && search->nearest[i].name; i++) {
		if (!strncmp(search->nearest[i].name, name, length) && !search->nearest[i].name[length])
			return NULL;
		place += search->nearest[i].remoteness <= remoteness;
	}
	if (place == SUGGESTIONS)
		return NULL;
	free(search->nearest[SUGGESTIONS - 1].name);
	memmove(&search->nearest[place + 1], &search->nearest[place],
		(SUGGESTIONS - 1 - place) * sizeof(*search->nearest));
	search->nearest[place].remoteness = remoteness;
	search->nearest[place].name = strndup(name, length);
	TRY_ALLOC(search->nearest[place].name);
	return NULL;
}

static bool is_sought(void *context, const char *raw)
{
	struct search *search = context;

	return compare(search, raw) || name_has_word(search->name, raw);
}

static struct error *search_near_misses(struct breakpoint_names *names, struct search *search,
					const struct breakpoint_binary **stripped)
{
	vector_for_each(binary, &names->binaries.values) {
		bool is_inlined = false, is_full = true;

		search->image = (*binary)->image;
		TRY(image_has_inlined((*binary)->image, is_sought, search, &is_inlined));
		if (is_inlined)
			return error_with_cure(
				error_new(
					ERROR_UNAVAILABLE,
					"'%s' exists only inlined in %s, so it has no entry for a breakpoint",
					search->name, path_last_part((*binary)->path)),
				"use sampled mode, which covers inlined functions: run `sonde values` "
				"without --function");
		TRY(image_visit_symbols((*binary)->image, keep_if_near, search));
		TRY(image_has_full_symbols((*binary)->image, &is_full));
		if (!is_full && binary == names->binaries.values.items)
			*stripped = *binary;
	}
	return NULL;
}

struct error *breakpoint_names_explain(struct breakpoint_names *names, size_t index)
{
	CLEANUP(search_free) struct search search = { names->request->names[index] };
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	const struct breakpoint_binary *stripped = NULL;

	if (interner_count(&names->states.items[index].candidates))
		return explain_ambiguity(search.name, &names->states.items[index].candidates);
	find_word(&search);
	TRY(search_near_misses(names, &search, &stripped));
	for (size_t i = 0; i < SUGGESTIONS && search.nearest[i].name; i++)
		buffer_printf(&cure, "%s'%s'", i ? ", " : "the nearest names: ", search.nearest[i].name);
	if (!cure.size)
		buffer_string(&cure, "`sonde report` lists the functions that run");
	if (names->has_jit)
		buffer_string(
			&cure,
			"; a JIT function is found only if it is compiled, runs often, and is not inlined");
	else if (stripped)
		buffer_printf(
			&cure,
			"; or it is in %s, which is stripped: install its debug package, or build it %s",
			stripped->path, language_keep_symbols(image_language(stripped->image)));
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "no function named '%s' is in the target or its libraries",
					 search.name),
			       "%s", buffer_text(&cure));
}

struct error *breakpoint_names_note_inlining(struct breakpoint_names *names, struct notes *notes)
{
	vector_for_each(binary, &names->binaries.values)
		vector_for_each(match, &(*binary)->matches) {
			const struct routine *routine;

			TRY(image_routine_at((*binary)->image, ELF_ADDRESS(match->address), &routine));
			if (routine && !match->is_resolver &&
			    routine_is_also_inlined(routine_outermost(routine)))
				notes_add(notes,
					  "%s is also inlined in %s, and those calls pass no breakpoint; "
					  "sampled mode covers them",
					  match->shown, path_last_part((*binary)->path));
		}
	return NULL;
}

void breakpoint_names_free(struct breakpoint_names *names)
{
	capture_plans_free(&names->plans);
	vector_for_each(binary, &names->binaries.values) {
		if (!*binary)
			continue;
		cfi_table_destroy((*binary)->code.frames);
		image_close((*binary)->image);
		map_free(&(*binary)->exits);
		map_free(&(*binary)->callers);
		map_free(&(*binary)->return_sites);
		vector_free(&(*binary)->matches);
		vector_for_each(slots, &(*binary)->slots.values)
			vector_free(slots);
		map_free(&(*binary)->slots);
	}
	vector_for_each(state, &names->states)
		interner_free(&state->candidates);
	vector_free(&names->states);
	map_free(&names->binaries);
	map_free(&names->places);
	interner_free(&names->paths);
	interner_free(&names->announced);
	arena_free(&names->arena);
}
