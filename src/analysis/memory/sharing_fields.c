/*
 * Names the bytes of a contended line: a global's by their addresses, and others by the code that uses them.
 */
#include "analysis/memory/access_types.h"
#include "analysis/memory/sharing_lines.h"

struct namer {
	struct accesses *accesses;
	struct contended_line *line;
	int line_size;
	struct line_field fields[MAX_LINE_SIZE];
	line_bytes named;
};

static struct error *name_globals(struct namer *namer)
{
	struct contended_line *line = namer->line;
	uint64_t max = 0;
	struct named_data datum;

	for (unsigned offset = 0, size; offset < (unsigned)namer->line_size; offset += size) {
		TRY(data_name(&namer->accesses->areas, line->area, line->address + offset, false, &datum));
		size = min_u64(max_u64(datum.field_offset + datum.field_size - datum.offset, 1),
			       namer->line_size - offset);
		if (!datum.field || datum.is_padding) {
			size = 1;
			continue;
		}
		namer->fields[line->field_count++] =
			(struct line_field){ datum.field, datum.type, offset, size };
		for (const struct line_access *access = line->accesses;
		     access < line->accesses + line->access_count; access++) {
			if (access->offset - offset >= size)
				continue;
			line->variable = access->counts.samples > max ? datum.variable : line->variable;
			max = max_u64(max, access->counts.samples);
		}
	}
	return NULL;
}

/* For a field that has the byte at `offset`. Returns the offset of its end. */
static int add_field(struct namer *namer, const struct access_type *type, int offset)
{
	int start = offset - (int)min_u64(type->offset_in_field, offset);
	uint64_t rest =
		type->field_size > type->offset_in_field ? type->field_size - type->offset_in_field : 1;
	int end = offset + (int)min_u64(rest, namer->line_size - offset);
	line_bytes bytes = line_bytes_of(start, end - start);

	if (!type->field || namer->named & bytes)
		return offset + 1;
	namer->named |= bytes;
	namer->fields[namer->line->field_count++] =
		(struct line_field){ type->field, type->type, start, end - start };
	return end;
}

static struct error *add_neighbours(struct namer *namer, const struct line_access *access)
{
	const struct access_type *type = access->accessor->type;
	uint64_t start = access->offset - type->exact_offset;
	struct access_type neighbour;

	for (int offset = 0; type->outer && !type->is_indexed && offset < namer->line_size;) {
		if (offset - start >= type->outer->size || namer->named >> offset & 1) {
			offset++;
			continue;
		}
		TRY(accessor_neighbour(namer->accesses, access->accessor, offset - start, &neighbour));
		offset = add_field(namer, &neighbour, offset);
	}
	return NULL;
}

/* One that knows the struct comes first, and then the busiest. */
static int compare_witnesses(const void *left, const void *right)
{
	const struct line_access *a = *(const struct line_access *const *)left;
	const struct line_access *b = *(const struct line_access *const *)right;

	return COMPARE(!a->accessor->type->outer, !b->accessor->type->outer)
		       ?: COMPARE(b->counts.samples, a->counts.samples)
			  ?: COMPARE(a, b);
}

static int compare_fields(const void *left, const void *right)
{
	return COMPARE(((const struct line_field *)left)->offset, ((const struct line_field *)right)->offset);
}

static struct error *name_by_code(struct namer *namer)
{
	struct contended_line *line = namer->line;
	CLEANUP(vector_cleanup) VECTOR(const struct line_access *) witnesses = { 0 };

	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++)
		TRY_ALLOC(!access->accessor->type || vector_push(&witnesses, access));
	vector_sort(&witnesses, compare_witnesses);
	vector_for_each(witness, &witnesses) {
		add_field(namer, (*witness)->accessor->type, (*witness)->offset);
		TRY(add_neighbours(namer, *witness));
	}
	if (witnesses.count && witnesses.items[0]->accessor->type->outer)
		line->data_type = witnesses.items[0]->accessor->type->outer_name;
	qsort(namer->fields, line->field_count, sizeof(*namer->fields), compare_fields);
	return NULL;
}

struct error *sharing_name_fields(struct sharing *sharing, struct accesses *accesses,
				  struct contended_line *line)
{
	struct namer namer = { accesses, line, (int)sharing->line_size };
	struct line_access *own = (struct line_access *)line->accesses;

	if (line->area->image)
		TRY(name_globals(&namer));
	else if (area_is_typed_by_code(line->area))
		TRY(name_by_code(&namer));

	/*
	 * The accesses of a line overlap in time, so they are to the same objects, whichever code makes them.
	 */
	for (struct line_access *access = own; access < own + line->access_count; access++) {
		for (const struct line_field *field = namer.fields; field < namer.fields + line->field_count;
		     field++) {
			if ((unsigned)(access->offset - field->offset) >= field->size)
				continue;
			access->field = field->name;
			access->type = field->type;
		}
		if (!access->field && !line->area->image && access->accessor->type &&
		    access->accessor->type->doubt &&
		    (!line->untyped || access->counts.samples > line->untyped->counts.samples))
			line->untyped = access;
	}
	line->fields = arena_copy(&sharing->arena, namer.fields, line->field_count * sizeof(*namer.fields));
	TRY_ALLOC(line->fields);
	return NULL;
}
