/*
 * Which fields make each other's cache line travel. Only lines that memory/sharing.h has found contended
 * count, so threads that use different objects, or that take turns, give no finding.
 */
#include "analysis/layout/parts.h"

enum {
	READ_MOSTLY = 50, /* at most one access in so many is a write */
	MIN_VICTIM_SAMPLES = 20,
	MIN_VICTIM_SHARE = 20, /* as a divisor, of the line's samples */
	MIN_WRITES = 3,
	SEVERAL_THREADS = -1
};

#define ANY_OBJECT (1ULL << 63)

/* One field of one object, in one line. */
struct party {
	struct layout *layout;
	uint64_t object; /* from the start of the line, so it may wrap; or ANY_OBJECT */
	uint32_t row;
	uint64_t samples, writes;
	int32_t user, writer; /* a tid, SEVERAL_THREADS, or 0 for none */
};

typedef VECTOR(struct party) party_vector;

/* The samples of a layout's rows that suffer from each kind of contention, and of those that cause it. */
struct blame {
	struct layout *layout;
	enum finding_kind kind;
	uint32_t row;
	uint64_t suffered, caused;
};

typedef MAP(struct blame) blame_map;

static uint32_t unit_at(const struct layout *layout, uint64_t offset)
{
	for (uint32_t i = 0; i < layout->rows.count;) {
		const struct layout_row *row = &layout->rows.items[i];

		if (!row->counts.samples || offset < layout_row_start(row) ||
		    (offset - layout_row_start(row) >= layout_row_size(row) && !row->is_flexible))
			i = row->end;
		else if (layout_row_is_unit(layout, row, 0))
			return i;
		else
			i++;
	}
	return NO_ID;
}

static void note_thread(int32_t *threads, int32_t tid)
{
	*threads = *threads && *threads != tid ? SEVERAL_THREADS : tid;
}

static struct error *list_parties(const struct contended_line *line, const contended_places *places,
				  party_vector *parties)
{
	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++) {
		const struct contended_key key = { access->frame, access->address, access->pid };
		const struct typed_place *place = map_get(places, &key);
		uint32_t row = place && place->layout ? unit_at(place->layout, place->offset) : NO_ID;
		struct party *party = NULL;

		if (row == NO_ID)
			continue;

		uint64_t object = place->is_indexed ? ANY_OBJECT : access->offset - place->offset;

		vector_for_each(known, parties)
			if (known->layout == place->layout && known->row == row && known->object == object)
				party = known;
		if (!party) {
			TRY_ALLOC(vector_push(parties, (struct party){ place->layout, object, row }));
			party = vector_last(parties);
		}
		party->samples += access->counts.samples;
		note_thread(&party->user, access->tid);
		if (access->flags & ACCESS_WRITE) {
			party->writes += access->counts.samples;
			note_thread(&party->writer, access->tid);
		}
	}
	return NULL;
}

/* Whether, and how, the writes of `writer` take the line away from the users of `victim`. */
static bool hurts(const struct party *writer, const struct party *victim, enum finding_kind *kind)
{
	const struct layout_counts *counts = &victim->layout->rows.items[victim->row].counts;

	if (writer == victim || writer->layout != victim->layout || writer->writes < MIN_WRITES ||
	    (writer->writer == victim->user && writer->writer != SEVERAL_THREADS))
		return false;
	if (writer->object != victim->object && writer->object != ANY_OBJECT &&
	    victim->object != ANY_OBJECT) {
		*kind = FINDING_NEIGHBOURS;
		/* Objects that all threads write would travel on lines of their own too. */
		return writer->writer != SEVERAL_THREADS;
	}
	if (counts->reads && counts->writes <= counts->samples / READ_MOSTLY) {
		*kind = FINDING_WRITTEN_BESIDE_READ;
		return true;
	}
	*kind = FINDING_WRITTEN_BY_RIVALS;
	return writer->writer != SEVERAL_THREADS && victim->writer != SEVERAL_THREADS &&
	       victim->writes >= MIN_WRITES && writer->writer != victim->writer;
}

static struct error *add_blame(blame_map *blames, const struct party *party, enum finding_kind kind,
			       bool suffers)
{
	const uint64_t key[] = { (uintptr_t)party->layout, kind, party->row };
	struct blame *blame = map_put(blames, &key);

	TRY_ALLOC(blame);
	*blame = (struct blame){ party->layout, kind, party->row,
				 blame->suffered + (suffers ? party->samples : 0),
				 blame->caused + (suffers ? 0 : party->writes) };
	return NULL;
}

static struct error *judge_line(const struct contended_line *line, const party_vector *parties,
				blame_map *blames)
{
	uint64_t least = line->counts.samples / MIN_VICTIM_SHARE;

	vector_for_each(party, parties) {
		unsigned suffers = 0, causes = 0;
		enum finding_kind kind;

		vector_for_each(other, parties) {
			if (party->samples >= least && hurts(other, party, &kind))
				suffers |= 1U << kind;
			if (other->samples >= least && hurts(party, other, &kind))
				causes |= 1U << kind;
		}
		for (kind = 0; kind <= FINDING_NEIGHBOURS; kind++) {
			if (suffers >> kind & 1)
				TRY(add_blame(blames, party, kind, true));
			if (causes >> kind & 1)
				TRY(add_blame(blames, party, kind, false));
		}
	}
	return NULL;
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return COMPARE((uintptr_t)a->layout, (uintptr_t)b->layout) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->row, b->row);
}

/* The blames are of one layout and kind. */
static struct error *add_finding(const struct blame *first, const struct blame *end)
{
	struct layout_finding finding = { first->kind };
	uint64_t suffered = 0;

	for (const struct blame *blame = first; blame < end; blame++) {
		if (blame->caused)
			row_list_add(&finding.fields, blame->row);
		else if (blame->suffered >= MIN_FIELD_SAMPLES)
			row_list_add(&finding.others, blame->row);
		finding.samples += max_u64(blame->suffered, blame->caused);
		suffered += blame->suffered;
	}
	if (finding.samples >= MIN_FINDING_SAMPLES && suffered >= MIN_VICTIM_SAMPLES &&
	    finding.fields.count && (finding.kind != FINDING_WRITTEN_BESIDE_READ || finding.others.count) &&
	    (finding.kind != FINDING_WRITTEN_BY_RIVALS || finding.fields.count > 1))
		TRY_ALLOC(vector_push(&first->layout->findings, finding));
	return NULL;
}

struct error *layouts_judge_contention(const struct sharing *sharing, const contended_places *places)
{
	CLEANUP(map_cleanup) blame_map blames = { 0 };
	CLEANUP(vector_cleanup) party_vector parties = { 0 };

	vector_for_each(line, &sharing->lines) {
		parties.count = 0;
		TRY(list_parties(line, places, &parties));
		TRY(judge_line(line, &parties, &blames));
	}
	vector_sort(&blames.values, compare_blames);

	const struct blame *all = blames.values.items;

	for (size_t first = 0, end = 0; first < blames.values.count; first = end) {
		while (end < blames.values.count && all[end].layout == all[first].layout &&
		       all[end].kind == all[first].kind)
			end++;
		TRY(add_finding(all + first, all + end));
	}
	return NULL;
}
