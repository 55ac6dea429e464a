#include "runtime/v8/survey.h"

enum {
	PIECE_SIZE = 4096,
	MAX_ISOLATE_SIZE = 128 << 10,
	MAX_WRITABLE_SIZE = 8 << 20,
	TABLE_SEARCH_PIECE = 256 << 10,
	MAX_TABLE_DISTANCE = 24 << 20,
	MIN_BUILTINS = 1000,
	MAX_BUILTINS = 8192,
	MAX_BUILTIN_KIND = 15,
	MIN_BLOB_SIZE = 512 << 10,
	MAX_BLOB_SIZE = 32 << 20,
	BLOB_TABLE = 24, /* after three hashes */
	MAX_REFERENCES = 128,

	/* The heap notes the pages that it unmapped last, each with one of two marks in its low bits. */
	UNMAPPED_PAGES = 128,
	PAGE_MASK = (256 << 10) - 1,
	PAGE_DIED = 0x1d1ed,
	PAGE_CLEARED = 0xc1ead & PAGE_MASK
};

struct words_read {
	const uint64_t *items;
	size_t count;
};

/* Reads as much of a range as can be read. */
static struct words_read read_words(struct v8_walk *v8, uint64_t start, size_t size, struct buffer *buffer)
{
	char *bytes = buffer_reserve(buffer, size);
	size_t done = bytes && memory_peek_uncached(v8->memory, start, bytes, size) ? size : 0;

	while (bytes && done + PIECE_SIZE <= size &&
	       memory_peek_uncached(v8->memory, start + done, bytes + done, PIECE_SIZE))
		done += PIECE_SIZE;
	return (struct words_read){ (const uint64_t *)bytes, done / 8 };
}

/* The two counts, a third, a random address with 32 low zeros, an index, and the unmapped pages. */
static bool are_collections(const uint64_t *words)
{
	if ((uint32_t)words[0] > words[0] >> 32 || (uint32_t)words[2] ||
	    (uint32_t)words[3] >= UNMAPPED_PAGES || !words[4])
		return false;
	for (const uint64_t *page = words + 4; page < words + 4 + UNMAPPED_PAGES; page++)
		if (*page && (*page & PAGE_MASK) != PAGE_DIED && (*page & PAGE_MASK) != PAGE_CLEARED)
			return false;
	return true;
}

/* The address and size of the code, and those of its data. The first builtin is among the isolate's first
 * words. */
static bool is_blob(struct v8_walk *v8, struct words_read isolate, const uint64_t *words)
{
	uint32_t size = (uint32_t)words[1];

	if (size < MIN_BLOB_SIZE || size > MAX_BLOB_SIZE || !v8_range_has(v8->layout->binary, words[2]))
		return false;
	for (size_t i = 0; i < 16; i++)
		if (isolate.items[i] == words[0] + (uint32_t)v8_peek(v8, words[2] + BLOB_TABLE))
			return true;
	return false;
}

/* The table has a row for each scale. Each row starts with the four prefixes and the debugger's bytecodes. */
static bool find_bytecode_sizes(struct v8_walk *v8, uint64_t address, struct v8_survey *survey)
{
	static const uint8_t first[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5 },
			     second[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9 };
	uint8_t table[sizeof(survey->bytecode_sizes)];

	if (!memory_peek_uncached(v8->memory, address, table, sizeof(table)) ||
	    memcmp(table, first, sizeof(first)) != 0)
		return false;

	const uint8_t *row = memmem(table, UINT8_MAX + sizeof(second), second, sizeof(second));

	for (size_t scale = 0; row && scale < V8_OPERAND_SCALES; scale++)
		memcpy(survey->bytecode_sizes[scale], table + scale * (row - table), row - table);
	return row;
}

static void survey_isolate(struct v8_walk *v8, struct v8_survey *survey)
{
	CLEANUP(buffer_free) struct buffer buffer = { 0 };
	struct words_read isolate = read_words(v8, v8->isolate, MAX_ISOLATE_SIZE, &buffer);
	size_t tries = MAX_REFERENCES;

	for (size_t i = 64; i + 4 + UNMAPPED_PAGES <= isolate.count && !survey->blob; i++) {
		const uint64_t *words = isolate.items + i;

		if (tries && v8_range_has(v8->layout->binary, words[0]))
			tries = find_bytecode_sizes(v8, words[0], survey) ? 0 : tries - 1;
		if (!survey->collections && are_collections(words))
			survey->collections = 8 * i;
		if (survey->collections && is_blob(v8, isolate, words))
			survey->blob = 8 * i;
	}
}

/* V8's static variables for the blob's code and data are neighbours. */
static uint64_t find_original_blob(struct v8_walk *v8, struct words_read statics, uint64_t copy,
				   uint64_t data)
{
	uint8_t copied[64], bytes[sizeof(copied)];

	if (v8_range_has(v8->layout->binary, copy))
		return copy;
	memory_read(v8->memory, copy, copied, sizeof(copied));
	for (size_t i = 4; i + 4 < statics.count; i++)
		for (size_t j = i - 4; statics.items[i] == data && j <= i + 4; j++)
			if (v8_range_has(v8->layout->binary, statics.items[j]) &&
			    memory_peek_uncached(v8->memory, statics.items[j], bytes, sizeof(bytes)) &&
			    !memcmp(bytes, copied, sizeof(bytes)))
				return statics.items[j];
	return 0;
}

static bool is_name_entry(const struct v8_walk *v8, uint64_t name, uint64_t kind)
{
	return kind <= MAX_BUILTIN_KIND && v8_range_has(v8->layout->binary, name);
}

/* The first builtin is the deoptimizer's entry, and the second is of the same kind. */
static uint64_t find_names_in(struct v8_walk *v8, struct words_read read, uint64_t start)
{
	static const char first[] = "DeoptimizationEntry_Eager";
	char name[sizeof(first)];

	for (size_t i = 0; i + 6 <= read.count; i++) {
		const uint64_t *words = read.items + i;

		if (words[1] >= 4 && words[1] == words[4] && !words[2] && !words[5] &&
		    is_name_entry(v8, words[0], words[1]) &&
		    memory_peek_uncached(v8->memory, words[0], name, sizeof(name)) &&
		    !memcmp(name, first, sizeof(name)))
			return start + 8 * i;
	}
	return 0;
}

/* A binary with a fixed address has the table among its constants, not far from the blob's data. */
static uint64_t find_names_near(struct v8_walk *v8, uint64_t data, struct buffer *buffer)
{
	uint64_t found = 0;

	for (uint64_t distance = 0; distance < MAX_TABLE_DISTANCE && !found; distance += TABLE_SEARCH_PIECE) {
		const uint64_t starts[] = { (data & ~7ULL) - distance - TABLE_SEARCH_PIECE,
					    (data & ~7ULL) + distance };

		for (size_t i = 0; i < ARRAY_SIZE(starts) && !found; i++)
			found = find_names_in(v8, read_words(v8, starts[i], TABLE_SEARCH_PIECE + 48, buffer),
					      starts[i]);
	}
	return found;
}

static int compare_builtins(const void *a, const void *b)
{
	return COMPARE(((const struct v8_builtin *)a)->offset, ((const struct v8_builtin *)b)->offset);
}

static bool list_builtins(struct v8_walk *v8, struct v8_survey *survey, uint64_t data)
{
	CLEANUP(vector_cleanup) VECTOR(struct v8_builtin) builtins = { 0 };
	uint64_t last_kind = 0;

	for (uint32_t number = 0; number < MAX_BUILTINS; number++) {
		struct v8_builtin_name entry;
		uint64_t place = data + BLOB_TABLE + (uint64_t)number * v8->version->builtin_entry_size;
		struct v8_builtin builtin = { memory_u32(v8->memory, place),
					      memory_u32(v8->memory, place + 4), number };

		/* The bytecode handlers come last, and only they have an operand scale. */
		memory_read(v8->memory, survey->builtin_names + number * sizeof(entry), &entry,
			    sizeof(entry));
		if (!is_name_entry(v8, entry.name, entry.kind) || (last_kind && entry.kind != last_kind) ||
		    (uint64_t)builtin.offset + builtin.size > survey->builtins.end - survey->builtins.start)
			break;
		if (number >= MIN_BUILTINS && !entry.bytecode && entry.operand_scale == 1)
			last_kind = entry.kind;
		if (!vector_push(&builtins, builtin))
			return false;
	}
	if (builtins.count < MIN_BUILTINS || v8->memory->failed)
		return false;
	vector_sort(&builtins, compare_builtins);
	survey->builtin_count = builtins.count;
	survey->builtins_by_offset =
		walk_keep(v8->walk, builtins.items, builtins.count * sizeof(*builtins.items));
	return survey->builtins_by_offset;
}

static bool survey_builtins(struct v8_walk *v8, struct v8_survey *survey)
{
	CLEANUP(buffer_free) struct buffer buffer = { 0 };
	uint64_t blob = v8->isolate + survey->blob, data = memory_u64(v8->memory, blob + 16);
	uint64_t start = align_up(v8->layout->writable.start, 8);
	struct words_read statics =
		read_words(v8, start, min_u64(v8->layout->writable.end - start, MAX_WRITABLE_SIZE), &buffer);

	survey->builtins.start = find_original_blob(v8, statics, memory_u64(v8->memory, blob), data);
	survey->builtins.end = survey->builtins.start + memory_u32(v8->memory, blob + 8);
	survey->builtin_names = v8->layout->is_relocated ? find_names_in(v8, statics, start)
							 : find_names_near(v8, data, &buffer);
	return survey->builtins.start && survey->builtin_names && list_builtins(v8, survey, data);
}

/* A failure is kept too, for one isolate, since the search is slow. */
const struct v8_survey *v8_survey(struct v8_walk *v8)
{
	struct v8_key key = { FACT_SURVEY }, failure = { FACT_SURVEY, { v8->isolate } };
	const struct v8_survey *known = v8_recall(v8, &key);
	struct v8_survey survey;

	if (known || v8_recall(v8, &failure))
		return known;
	survey = (struct v8_survey){ 0 };
	survey_isolate(v8, &survey);
	if (survey.collections && survey.blob && survey_builtins(v8, &survey))
		return walk_remember(v8->walk, &key, sizeof(key), &survey, sizeof(survey));
	walk_remember(v8->walk, &failure, sizeof(failure), "", 1);
	return NULL;
}
