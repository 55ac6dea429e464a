#include "analysis/diff/namesakes.h"

#include "analysis/stacks/stable_name.h"
#include "base/text.h"
#include "image/source.h"
#include "profile/namesakes.h"

struct function {
	const struct frame *frame;
	uint32_t name;
	uint8_t sides;
	const char *file; /* without its directories, and only if the name is shared */
	const char *new_name;
};

/* The functions of one stable name. */
struct name {
	uint32_t counts[2]; /* by side, like `files` */
	const char *files[2];
	bool has_two_files, lacks_file;
};

struct finder {
	MAP(struct function) functions;
	MAP(struct name) names;
	struct buffer scratch;
};

static void finder_free(struct finder *finder)
{
	map_free(&finder->functions);
	map_free(&finder->names);
	buffer_free(&finder->scratch);
}

static bool may_have_file(const struct frame *frame)
{
	return frame->kind == CODE_NATIVE && !frame->language && frame->key.object &&
	       frame->location.symbol && !text_ends_with(frame->function, "@plt");
}

static struct function *function_of(struct finder *finder, const struct frame *frame)
{
	const uint64_t key[] = { (uintptr_t)frame->key.object, namesake_start(frame),
				 (uintptr_t)frame->function };

	return map_put(&finder->functions, &key);
}

/* A cold part has a symbol of its own, but is no second function. */
static bool counts_on(const struct function *function, int side)
{
	return function->sides >> side & 1 && !strstr(function->frame->function, ".cold");
}

static struct error *count_names(struct finder *finder)
{
	vector_for_each(function, &finder->functions.values) {
		const char *text = stable_name(function->frame->function, CODE_NATIVE, &finder->scratch);
		struct name *name = map_put_bytes(&finder->names, text, strlen(text));

		TRY_ALLOC(name && !finder->scratch.failed);
		function->name = name - finder->names.values.items;
		for (int side = 0; side < 2; side++)
			name->counts[side] += counts_on(function, side);
	}
	return NULL;
}

/* The file of its first instruction, since later ones may be put down to a header. */
static struct error *find_file(const struct recordings *recordings, const struct frame *frame,
			       const char **file)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	CLEANUP(vector_cleanup) source_frames found = { 0 };

	*file = frame->is_inlined ? frame->location.file : NULL;
	if (frame->is_inlined)
		return NULL;

	struct code_source source = recordings_locate(recordings, &frame);

	TRY(binaries_acquire(source.binaries, frame->key.object, &binary));
	TRY(binary->image ? image_source_at(binary->image, ELF_ADDRESS(frame->symbol_start), true, &found)
			  : NULL);
	*file = found.count ? vector_last(&found)->file : NULL;
	return NULL;
}

static struct error *compare_files(struct finder *finder, const struct recordings *recordings)
{
	vector_for_each(function, &finder->functions.values) {
		struct name *name = &finder->names.values.items[function->name];

		if ((name->counts[0] < 2 && name->counts[1] < 2) || name->lacks_file)
			continue;
		TRY(find_file(recordings, function->frame, &function->file));
		name->lacks_file = !function->file;
		function->file = path_last_part(function->file ?: "");
		for (int side = 0; side < 2; side++) {
			if (!counts_on(function, side))
				continue;
			name->has_two_files |=
				name->files[side] && !text_equal(name->files[side], function->file);
			name->files[side] = function->file;
		}
	}
	return NULL;
}

struct error *namesakes_add_files(const struct profile *profile, const struct recordings *recordings,
				  const uint8_t *sides)
{
	CLEANUP(finder_free) struct finder finder = { 0 };
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 }; /* by frame: its function's, plus 1 */

	TRY_ALLOC(vector_resize(&numbers, profile_frame_count(profile)));
	vector_for_each(frame, &profile->dictionary->frames) {
		if (!sides[(*frame)->id] || !may_have_file(*frame))
			continue;

		struct function *function = function_of(&finder, *frame);

		TRY_ALLOC(function);
		function->frame = *frame;
		function->sides |= sides[(*frame)->id];
		numbers.items[(*frame)->id] = function - finder.functions.values.items + 1;
	}
	TRY(count_names(&finder));
	TRY(compare_files(&finder, recordings));
	vector_for_each(function, &finder.functions.values) {
		const struct name *name = &finder.names.values.items[function->name];

		function->new_name =
			!name->has_two_files || name->lacks_file
				? function->frame->function
				: arena_printf(&profile->dictionary->arena, "%s@%s",
					       (const char *)interner_get(&finder.names.keys, function->name)
						       .bytes,
					       function->file);
		TRY_ALLOC(function->new_name);
	}
	vector_for_each(frame, &profile->dictionary->frames)
		if (numbers.items[(*frame)->id])
			(*frame)->function =
				finder.functions.values.items[numbers.items[(*frame)->id] - 1].new_name;
	return NULL;
}
