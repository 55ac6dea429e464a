#include "analysis/types/verdict.h"

#include "analysis/types/candidates.h"
#include "base/text.h"
#include "image/got.h"

/* Memory that is in no struct goes by the variable or the member that leads to it. */
static const char *name_by_origin(struct type_reader *reader, const struct view *view)
{
	if (!view->origin || view->origin_kind >= ORIGIN_VARIABLE)
		return view->origin;
	if (view->origin_kind == ORIGIN_POINTER && (view->extent != EXTENT_ELEMENT || is_byte(view->type) ||
						    (int64_t)(view->at.offset + view->type->size) < 0))
		return NULL;
	return is_byte(view->type) && (int64_t)view->at.offset < 0
		       ? NULL
		       : type_reader_keep(reader, view->origin, "[]");
}

/* What is left is a library's struct on its own, such as the links of a tree's node. */
static void name_in_library(struct type_reader *reader, const struct type_path *path,
			    struct access_type *result, const struct path_link **named)
{
	const struct path_link *end = type_path_end(path);

	if (!end->member || !end->member->name || end->type->size == path->links[0].type->size || path->doubt)
		return;
	result->field = type_reader_keep(reader, type_reader_keep(reader, result->outer_name, "."),
					 end->member->name);
	*named = end;
}

static struct access_type describe(struct type_reader *reader, const struct candidate *candidate)
{
	const struct type_path *path = &candidate->path;
	unsigned from = candidate->own == NO_ID ? 0 : candidate->own;
	const struct path_link *named = &path->links[from];
	struct access_type result = { .outer_name = data_type_short_name(reader, named->type) };
	const char *prefix =
		candidate->own == NO_ID ? name_by_origin(reader, &candidate->view) : result.outer_name;

	if (prefix)
		result.field = type_path_name(reader, path, from, prefix, &named);
	else
		name_in_library(reader, path, &result, &named);
	if (candidate->own != NO_ID) {
		for (unsigned i = from; i < path->count; i++)
			result.is_indexed |= path->links[i].is_indexed;
		result.outer = path->links[from].type;
		result.offset = folded_offset(path, from);
		result.exact_offset = result.is_indexed ? result.offset : path->links[from].offset;
	}

	/* A union is a field where it has a name. */
	bool is_unclear = path->doubt == TYPE_BIT_FIELDS || path->doubt == TYPE_CAST ||
			  (result.outer && named == &path->links[from]) ||
			  (path->doubt && named != type_path_end(path) && !data_type_is_library(named->type));

	if (is_unclear || !result.field) {
		result.doubt = path->doubt ?: is_byte(named->type) ? TYPE_UNTYPED_POINTER : TYPE_BARE_POINTER;
		result.field = NULL;
		result.outer_name = result.doubt == TYPE_UNTYPED_POINTER ? NULL : result.outer_name;
		result.type = result.doubt == TYPE_BARE_POINTER ? result.outer_name : NULL;
		return result;
	}
	result.type = type_reader_keep(reader, named->type->name, "");
	result.offset_in_field = named->offset;
	result.field_size = named->member && named->member->bit_size
				    ? (named->member->bit_offset % 8 + named->member->bit_size + 7) / 8
				    : named->type->size;
	return result;
}

struct access_type verdict_on_access(const struct access_site *site, const struct meaning *address,
				     unsigned size)
{
	struct candidates candidates;
	const struct candidate *chosen = candidates_choose(site, address, size, &candidates);

	return chosen ? describe(site->reader, chosen) : (struct access_type){ candidates.doubt };
}

struct access_type verdict_on_member(struct type_reader *reader, const struct data_type *outer,
				     uint64_t offset)
{
	struct candidate candidate = { { outer } };

	type_path_find(reader, outer, offset, 0, &candidate.path);
	return describe(reader, &candidate);
}

/* A container that nothing names goes by the pointer to it, or else by its kind. */
static const char *name_of_holder(struct type_reader *reader, const struct candidate *holder)
{
	const struct data_type *type = holder->view.type;

	if (holder->own != NO_ID || !data_type_is_library(type) || name_by_origin(reader, &holder->view))
		return describe(reader, holder).field;
	if (holder->view.origin && !text_is_any(holder->view.origin, "this", "self"))
		return holder->view.origin;

	const char *name = data_type_short_name(reader, type);
	const char *kind = interner_text(reader->names, name, strcspn(name, "<"));

	reader->failed |= !kind;
	return kind;
}

static uint64_t got_target(const struct access_site *site, const struct meaning *address)
{
	const struct view *view = address->views;
	uint64_t target = 0;

	if (address->count == 1 && view->base == VIEW_IMAGE && !view->at.stride)
		type_reader_note(site->reader, image_got_target(site->reader->image,
								ELF_ADDRESS(view->at.offset), &target));
	return target;
}

struct meaning verdict_on_load(const struct access_site *site, const struct meaning *address)
{
	uint64_t global = got_target(site, address);

	if (global)
		return (struct meaning){
			{ 0, 1 }, .views = { { .at = { global }, .base = VIEW_IMAGE } }, 1, TYPE_NO_VARIABLE
		};

	struct candidates candidates;
	const struct candidate *chosen = candidates_choose(site, address, sizeof(uint64_t), &candidates);
	struct meaning loaded = { { 0, 1 },
				  .doubt = candidates.doubt == TYPE_CONFLICT && !chosen ? TYPE_CONFLICT
											: TYPE_NO_VARIABLE };

	for (const struct candidate *one = candidates.items;
	     chosen && one < candidates.items + candidates.count; one++) {
		struct pointee pointee = type_path_pointee(site->reader, &one->path);
		const struct view *holder = &chosen->view;

		if (one != chosen && (one->own != NO_ID && candidate_rank(one) < candidate_rank(chosen)))
			continue;
		loaded.doubt = max_u64(loaded.doubt, pointee.doubt);
		if (!pointee.type)
			continue;

		bool is_plain = (pointee.type->kind != DATA_STRUCT && pointee.type->kind != DATA_UNKNOWN) ||
				data_type_is_library(pointee.type);
		bool is_local = chosen->own == NO_ID && (holder->origin_kind == ORIGIN_POINTER ||
							 holder->origin_kind == ORIGIN_VARIABLE);

		meaning_add(&loaded,
			    view_of_pointee(pointee, is_plain ? name_of_holder(site->reader, chosen) : NULL,
					    is_local ? ORIGIN_POINTER : ORIGIN_OWNER));
	}
	return loaded;
}
