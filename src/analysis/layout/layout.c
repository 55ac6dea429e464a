/* From accesses to the touches and objects of each type. */
#include "analysis/layout/parts.h"
#include "analysis/memory/access_types.h"
#include "analysis/types/type_path.h"
#include "base/sort.h"
#include "engine/cures.h"

enum {
	MAX_NESTING = 64,
	MAX_LEVELS = 4, /* a struct, the element of an array in it, and so on */
	CACHED_OBJECTS = 256, /* of two lines each fill a first-level cache */
	ONE_START_PERCENT = 95
};

/* These two have no padding, so that they can be interned. */
struct touch_key {
	const struct layout *layout;
	uint64_t offset;
	uint32_t size, function;
};

struct object_key {
	struct layout *layout;
	uint64_t position;
	uint32_t memory, is_on_stack;
};

/* What one accessor's last access counted for, which its next usually does too. */
struct memo {
	uint64_t address; /* matters only in a global */
	uint32_t area_plus_one;
	uint32_t count;
	struct {
		struct typed_place place;
		uint32_t touch;
	} levels[MAX_LEVELS];
};

struct gatherer {
	struct accesses *accesses;
	struct layouts *layouts;
	struct type_reader namer;
	MAP(struct layout *) by_type; /* each unit has a type of its own for the same struct */
	MAP(struct layout *) by_shape;
	MAP(uint32_t) functions; /* by layout and place; the number plus 1 */
	MAP(uint32_t) touches; /* likewise */
	MAP(uint64_t) objects; /* their samples */
	struct memo *memos; /* by accessor */
	contended_places contended;
};

static void gatherer_free(struct gatherer *gatherer)
{
	buffer_free(&gatherer->namer.text);
	map_free(&gatherer->by_type);
	map_free(&gatherer->by_shape);
	map_free(&gatherer->functions);
	map_free(&gatherer->touches);
	map_free(&gatherer->objects);
	free(gatherer->memos);
	map_free(&gatherer->contended);
}

static struct error *find_layout(struct gatherer *gatherer, const struct data_type *type, const char *name,
				 struct layout **layout)
{
	CLEANUP(buffer_free) struct buffer shape = { 0 };
	struct layout **known = map_put(&gatherer->by_type, &type);

	TRY_ALLOC(known);
	*layout = *known;
	if (*layout)
		return NULL;
	buffer_printf(&shape, "%s %llu", name, (unsigned long long)type->size);
	for (uint64_t i = 0; i < type->count; i++)
		buffer_printf(&shape, ",%s %llu", type->members[i].name ?: "",
			      (unsigned long long)type->members[i].bit_offset);
	TRY_ALLOC(!shape.failed);

	struct layout **same = map_put_bytes(&gatherer->by_shape, shape.bytes, shape.size);

	TRY_ALLOC(same);
	if (!*same) {
		*same = arena_zero(&gatherer->layouts->arena, 1, sizeof(**same));
		TRY_ALLOC(*same && vector_push(&gatherer->layouts->all, *same));
		**same = (struct layout){ name, type, type->language };
	}
	*layout = *known = *same;
	return NULL;
}

static struct error *find_function(struct gatherer *gatherer, struct layout *layout,
				   const struct frame *frame, uint32_t *number)
{
	const uint64_t key[] = { (uintptr_t)layout, (uintptr_t)frame->key.object, (uintptr_t)frame->key.jit,
				 frame->symbol_start };
	uint32_t *known = map_put(&gatherer->functions, &key);

	TRY_ALLOC(known &&
		  (*known || vector_push(&layout->functions,
					 (struct layout_function){ frame, 0, layout->functions.count })));
	*known = *known ?: layout->functions.count;
	*number = *known - 1;
	return NULL;
}

/* `*number` is its index in the layout. */
static struct error *find_touch(struct gatherer *gatherer, const struct typed_place *place,
				const struct frame *frame, unsigned size, uint32_t *number)
{
	struct layout *layout = place->layout;
	struct touch_key key = { layout, place->offset, size ?: 1 };

	TRY(find_function(gatherer, layout, frame, &key.function));

	uint32_t *touch = map_put(&gatherer->touches, &key);

	TRY_ALLOC(touch &&
		  (*touch || vector_push(&layout->touches,
					 (struct layout_touch){ key.offset, key.size, key.function })));
	*touch = *touch ?: layout->touches.count;
	*number = *touch - 1;
	return NULL;
}

static struct error *add_level(struct gatherer *gatherer, const struct access *access,
			       const struct struct_place *place, bool is_indexed, struct memo *memo)
{
	__auto_type level = &memo->levels[memo->count++];

	level->place = (struct typed_place){ NULL, place->exact_offset, is_indexed };
	TRY(find_layout(gatherer, place->type, place->name, &level->place.layout));
	return find_touch(gatherer, &level->place, access_frame(gatherer->accesses, access),
			  accessor_of(gatherer->accesses, access)->key.size, &level->touch);
}

/* The outermost array at `*offset`, which becomes an offset in that; or NULL. */
static const struct data_type *array_at(const struct data_type *type, uint64_t *offset)
{
	for (unsigned depth = 0; depth < MAX_NESTING && type->kind == DATA_STRUCT; depth++) {
		const struct data_member *found = type_flexible_member(type);

		if (found && *offset < found->bit_offset / 8)
			found = NULL;
		for (uint64_t i = 0; i < type->count; i++)
			if (*offset - type->members[i].bit_offset / 8 < type->members[i].type->size)
				found = &type->members[i];
		if (!found)
			return NULL;
		*offset -= found->bit_offset / 8;
		type = found->type;
	}
	return type->kind == DATA_ARRAY ? type : NULL;
}

static struct error *renew(struct gatherer *gatherer, const struct access *access, struct memo *memo)
{
	struct struct_place place;

	*memo = (struct memo){ access->address, access->area + 1 };
	TRY(access_struct_place(gatherer->accesses, access, &place));
	for (unsigned level = 0; level < MAX_LEVELS && place.type && type_is_record(place.type) &&
				 !data_type_is_opaque(place.type);
	     level++) {
		uint64_t offset = place.exact_offset;
		const struct data_type *inner = array_at(place.type, &offset);

		/* A std::array is just its elements. */
		if (!inner || !type_sole_member(place.type))
			TRY(add_level(gatherer, access, &place, place.is_indexed && (inner || !level), memo));
		while (inner && inner->kind == DATA_ARRAY)
			inner = inner->element;
		if (!inner || !inner->size || data_type_is_library(inner))
			break;
		place.type = inner;
		place.name = data_type_short_name(&gatherer->namer, inner);
		TRY_ALLOC(!gatherer->namer.failed);
		place.exact_offset = offset % inner->size;
	}
	return NULL;
}

static struct error *add_object(struct gatherer *gatherer, const struct access *access,
				const struct typed_place *place)
{
	const struct data_area *area = access_area(gatherer->accesses, access);
	const struct object_key key = { place->layout, area_position(area, access->address) - place->offset,
					area->memory, area->kind == AREA_STACK };
	uint64_t *samples = map_put(&gatherer->objects, &key);

	TRY_ALLOC(samples);
	place->layout->objects += !(*samples)++;
	place->layout->starts[key.position & (gatherer->layouts->line_size - 1)]++;
	place->layout->placed++;
	return NULL;
}

static struct error *add_access(struct gatherer *gatherer, const struct access *access)
{
	const struct accessor_key *accessor = &accessor_of(gatherer->accesses, access)->key;
	struct memo *memo = &gatherer->memos[access->accessor];
	struct layout_counts counts = { 1, !!(accessor->flags & ACCESS_READ),
					!!(accessor->flags & ACCESS_WRITE) };

	if (memo->area_plus_one != access->area + 1 ||
	    (memo->address != access->address && access_area(gatherer->accesses, access)->image))
		TRY(renew(gatherer, access, memo));
	if (!memo->count)
		return NULL;
	latency_add(&counts.latency, access->latency);
	gatherer->layouts->typed++;
	for (uint32_t i = 0; i < memo->count; i++) {
		struct layout *layout = memo->levels[i].place.layout;

		layout_counts_add(&layout->touches.items[memo->levels[i].touch].counts, &counts);
		layout->areas |= 1U << access_area(gatherer->accesses, access)->kind;
		if (!memo->levels[i].place.is_indexed)
			TRY(add_object(gatherer, access, &memo->levels[i].place));
	}

	const struct contended_key key = { access_frame(gatherer->accesses, access), access->address,
					   accessor->pid };
	struct typed_place *contended =
		gatherer->contended.values.count ? map_get(&gatherer->contended, &key) : NULL;

	if (contended)
		*contended = memo->levels[memo->count - 1].place;
	return NULL;
}

static struct error *expect_contended(struct gatherer *gatherer, const struct sharing *sharing)
{
	vector_for_each(line, &sharing->lines) {
		for (size_t i = 0; i < line->access_count; i++) {
			const struct contended_key key = { line->accesses[i].frame, line->accesses[i].address,
							   line->accesses[i].pid };

			TRY_ALLOC(map_put(&gatherer->contended, &key));
		}
	}
	return NULL;
}

static struct typed_place *place_of(const struct gatherer *gatherer, const struct line_access *access)
{
	return map_get(&gatherer->contended,
		       (&(struct contended_key){ access->frame, access->address, access->pid }));
}

/* The place of `access` in an object that others use in the same line; none if they disagree. */
static struct typed_place borrow_place(const struct gatherer *gatherer, const struct contended_line *line,
				       const struct line_access *access)
{
	struct typed_place found = { 0 };

	for (const struct line_access *other = line->accesses; other < line->accesses + line->access_count;
	     other++) {
		const struct typed_place *known = place_of(gatherer, other);
		uint64_t offset = known->offset + access->offset - other->offset;

		if (!known->layout || known->is_indexed || known->is_borrowed ||
		    offset >= known->layout->type->size)
			continue;
		if (found.layout && (found.layout != known->layout || found.offset != offset))
			return (struct typed_place){ 0 };
		found = (struct typed_place){ known->layout, offset, .is_borrowed = true };
	}
	return found;
}

/* A thread's function often has only a `void *`. In a contended line, its rivals tell what lies there. */
static struct error *add_untyped_rivals(struct gatherer *gatherer, const struct contended_line *line)
{
	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++) {
		struct typed_place *place = place_of(gatherer, access);
		uint64_t samples = access->counts.samples;
		uint32_t touch;

		if (!place->layout)
			*place = borrow_place(gatherer, line, access);
		if (!place->is_borrowed)
			continue;
		TRY(find_touch(gatherer, place, access->frame, access->size, &touch));
		layout_counts_add(&place->layout->touches.items[touch].counts,
				  &(struct layout_counts){ samples, access->flags & ACCESS_READ ? samples : 0,
							   access->flags & ACCESS_WRITE ? samples : 0,
							   access->counts.latency });
		gatherer->layouts->typed += samples;
	}
	return NULL;
}

/* The top of a stack is in the cache, wherever it is. */
static void judge_spread(const struct gatherer *gatherer)
{
	for (uint32_t i = 0; i < gatherer->objects.values.count; i++) {
		const struct object_key *object = interner_get(&gatherer->objects.keys, i).bytes;
		uint64_t samples = gatherer->objects.values.items[i];

		if (!object->is_on_stack && samples * CACHED_OBJECTS <= object->layout->placed)
			object->layout->spread += samples;
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct layout_function *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->number, b->number);
}

static int compare_layouts(const void *left, const void *right)
{
	const struct layout *a = *(struct layout *const *)left, *b = *(struct layout *const *)right;

	return COMPARE(b->counts.samples, a->counts.samples) ?: strcmp(a->name, b->name) ?: COMPARE(a->type->size, b->type->size);
}

static struct error *settle(struct layouts *layouts, const struct engine *engine, struct layout *layout)
{
	vector_for_each(touch, &layout->touches) {
		layout_counts_add(&layout->counts, &touch->counts);
		layout->functions.items[touch->function].samples += touch->counts.samples;
	}
	TRY_ALLOC(vector_sort_by_key(&layout->touches));
	vector_sort(&layout->functions, compare_functions);
	for (unsigned start = 0; layout->placed && start < layouts->line_size; start++) {
		if (100 * layout->starts[start] >= ONE_START_PERCENT * layout->placed) {
			layout->has_one_start = true;
			layout->start = start;
		}
	}
	/* The units that dwz makes name no language. */
	if (!layout->language)
		TRY(frame_language(engine, layout->functions.items->frame, &layout->language));
	return layout_add_rows(layouts, layout);
}

struct error *layouts_find(struct accesses *accesses, const struct sharing *sharing, struct layouts *layouts)
{
	CLEANUP(gatherer_free)
	struct gatherer gatherer = { accesses, layouts, { .names = &accesses->areas.names } };

	layouts->summary = &accesses->summary;
	layouts->line_size = sharing->line_size;
	gatherer.memos = calloc(accesses->accessors.values.count + 1, sizeof(*gatherer.memos));
	TRY_ALLOC(gatherer.memos);
	TRY(accesses_find_types(accesses));
	TRY(expect_contended(&gatherer, sharing));
	vector_for_each(run, &accesses->runs)
		for (size_t i = 0; i < run->count; i++)
			TRY(add_access(&gatherer, &run->items[i]));
	vector_for_each(line, &sharing->lines)
		TRY(add_untyped_rivals(&gatherer, line));
	judge_spread(&gatherer);
	vector_for_each(layout, &layouts->all)
		TRY(settle(layouts, accesses->engine, *layout));
	vector_sort(&layouts->all, compare_layouts);
	TRY(layouts_judge_contention(sharing, &gatherer.contended));
	vector_for_each(layout, &layouts->all) {
		TRY(layout_judge_locality(layouts, *layout));
		vector_for_each(finding, &(*layout)->findings)
			TRY(layout_advise(layouts, *layout, finding));
	}
	return NULL;
}

void layout_free(struct layout *layout)
{
	vector_free(&layout->touches);
	vector_free(&layout->functions);
	vector_free(&layout->rows);
	vector_free(&layout->findings);
}

void layouts_free(struct layouts *layouts)
{
	vector_for_each(layout, &layouts->all)
		layout_free(*layout);
	vector_free(&layouts->all);
	arena_free(&layouts->arena);
}
