#include "record/jit/digest.h"

#include "base/file.h"
#include "base/sort.h"

enum {
	MIN_ENTRIES_TO_PRUNE = 16384
};

/* Addresses, cut into parts at each start and end of code. Pruning covers them from the latest code back. */
struct cover {
	u64_vector cuts;
	u32_vector next_free; /* for each part: itself while it is not covered, else a later part */
	MAP(bool) moved; /* by code index: a move that is kept needs the earlier records of its code */
	MAP(bool) is_gone; /* by address: whether the next load there was dropped */
	bool next_load_is_gone;
};

static void cover_free(struct cover *cover)
{
	vector_free(&cover->cuts);
	vector_free(&cover->next_free);
	map_free(&cover->moved);
	map_free(&cover->is_gone);
}

static bool places_code(const struct digest_entry *entry)
{
	return entry->type == JITDUMP_LOAD || entry->type == JITDUMP_MOVE;
}

static struct error *cover_start(struct cover *cover, const struct jit_digest *digest)
{
	vector_for_each(entry, &digest->entries)
		if (places_code(entry))
			TRY_ALLOC(vector_push(&cover->cuts, entry->address) &&
				  vector_push(&cover->cuts, saturating_add(entry->address, entry->size)));
	TRY_ALLOC(vector_sort_by_key(&cover->cuts) &&
		  vector_resize(&cover->next_free, cover->cuts.count + 1));
	/* Between equal cuts there is nothing to cover. */
	for (uint32_t i = 0; i <= cover->cuts.count; i++)
		cover->next_free.items[i] =
			i + (i + 1 < cover->cuts.count && cover->cuts.items[i] == cover->cuts.items[i + 1]);
	return NULL;
}

static uint32_t first_free(struct cover *cover, uint32_t part)
{
	uint32_t *next = cover->next_free.items;

	while (next[part] != part)
		part = next[part] = next[next[part]];
	return part;
}

/* Returns whether later code has left any byte of this entry's. With `covers`, none is left afterwards. */
static bool shows(struct cover *cover, const struct digest_entry *entry, bool covers)
{
	uint32_t part = first_free(cover, vector_count_up_to(&cover->cuts, entry->address) - 1);
	uint32_t end = vector_count_up_to(&cover->cuts, saturating_add(entry->address, entry->size)) - 1;
	bool has_any = part < end;

	for (; covers && part < end; part = first_free(cover, part))
		cover->next_free.items[part] = part + 1;
	return has_any;
}

/* Lines and unwind tables come before their function, and share its fate. */
static struct error *judge(struct cover *cover, struct digest_entry *entry, bool is_recent)
{
	if (!places_code(entry)) {
		bool *is_gone = map_get(&cover->is_gone, &entry->address);

		entry->is_kept = entry->type == JITDUMP_DEBUG_INFO
					 ? !is_gone || !*is_gone
					 : entry->type == JITDUMP_UNWIND_INFO && !cover->next_load_is_gone;
		return NULL;
	}
	entry->is_kept = entry->is_foreign || shows(cover, entry, !is_recent) ||
			 map_get(&cover->moved, &entry->code_index);
	if (entry->type == JITDUMP_MOVE) {
		TRY_ALLOC(!entry->is_kept || map_put(&cover->moved, &entry->code_index));
	} else if (!entry->name) {
		bool *is_gone = map_put(&cover->is_gone, &entry->address);

		TRY_ALLOC(is_gone);
		*is_gone = cover->next_load_is_gone = !entry->is_kept;
	}
	return NULL;
}

static uint64_t kept_size(const struct digest_entry *entry)
{
	return !entry->is_kept ? 0
			       : sizeof(*entry) + (entry->name ? strlen(entry->name) + entry->size
							       : entry->record_size);
}

/*
 * No file says what code was freed, and a runtime may take new addresses for long. The likeliest to be in use
 * are the first code, which is the runtime's own, and the latest. Cuts fall just after a function.
 */
static void fit_to_limit(struct jit_digest *digest)
{
	uint64_t total = 0, before = 0, half = digest->max_size / 2;
	bool drops = false;

	vector_for_each(entry, &digest->entries)
		total += kept_size(entry);
	vector_for_each(entry, &digest->entries) {
		before += kept_size(entry);
		entry->is_kept &= !drops;
		digest->is_cut |= drops;
		if (places_code(entry))
			drops = before > half && total - before > half;
	}
}

static struct error *prune(struct jit_digest *digest)
{
	CLEANUP(cover_free) struct cover cover = { 0 };
	size_t kept = 0;

	TRY(cover_start(&cover, digest));
	for (size_t i = digest->entries.count; i--;)
		TRY(judge(&cover, &digest->entries.items[i],
			  digest->entries.items[i].offset + DIGEST_RECENT_SIZE > digest->file_size));
	fit_to_limit(digest);
	vector_for_each(entry, &digest->entries)
		if (entry->is_kept)
			digest->entries.items[kept++] = *entry;
		else
			free(entry->name);
	digest->kept_count = digest->entries.count = kept;
	return NULL;
}

static struct error *add(struct jit_digest *digest, struct digest_entry entry)
{
	TRY(digest->entries.count >= max_u64(2 * digest->kept_count, MIN_ENTRIES_TO_PRUNE) ? prune(digest)
											   : NULL);
	TRY_ALLOC(vector_push(&digest->entries, entry));
	return NULL;
}

static struct error *add_record(void *context, const struct jitdump_record *record)
{
	struct jit_digest *digest = context;

	return add(digest,
		   (struct digest_entry){ record->offset, record->address, record->size, record->code_index,
					  record->record_size, min_u64(record->type, UINT8_MAX),
					  record->pid && record->pid != digest->dump.header.pid });
}

static struct error *add_line(void *context, const struct perf_map_entry *line)
{
	struct jit_digest *digest = context;

	TRY(add(digest, (struct digest_entry){ digest->map.offset, line->address, line->size,
					       .type = JITDUMP_LOAD }));
	vector_last(&digest->entries)->name = strndup(line->name, line->name_length);
	TRY_ALLOC(vector_last(&digest->entries)->name);
	return NULL;
}

static void clear(struct jit_digest *digest)
{
	vector_for_each(entry, &digest->entries)
		free(entry->name);
	vector_free(&digest->entries);
	*digest = (struct jit_digest){ digest->pid, digest->device, digest->inode,
				       .max_size = digest->max_size };
}

struct error *jit_tail_read(int fd, const char *path, uint64_t offset, uint8_t tail[JIT_TAIL_SIZE])
{
	size_t size = min_u64(offset, JIT_TAIL_SIZE), got;

	memset(tail, 0, JIT_TAIL_SIZE);
	return file_read_at(fd, path, tail, size, offset - size, &got);
}

static struct error *update(struct jit_digest *digest, bool is_dump, int fd, const char *path, uint64_t size)
{
	CLEANUP(notes_free) struct notes ignored = { 0 };
	uint8_t tail[JIT_TAIL_SIZE];

	TRY(jit_tail_read(fd, path, digest->offset, tail));
	if (memcmp(tail, digest->tail, sizeof(tail)) != 0)
		clear(digest);
	digest->is_used = true;
	digest->file_size = size;
	TRY(is_dump ? jitdump_read(fd, path, &digest->dump, &ignored, add_record, digest)
		    : perf_map_read(fd, path, true, &digest->map, &ignored, add_line, digest));
	digest->offset = is_dump ? digest->dump.offset : digest->map.offset;
	TRY(jit_tail_read(fd, path, digest->offset, digest->tail));
	return prune(digest);
}

struct error *jit_digests_update(jit_digests *digests, const struct jit_source_chunk *source, int fd,
				 const char *path, uint64_t size, const struct jit_digest **result)
{
	struct jit_digest *digest = NULL;

	vector_for_each(known, &digests->all)
		if (known->pid == source->pid && known->device == source->device &&
		    known->inode == source->inode)
			digest = known;
	TRY_ALLOC(digest || vector_push(&digests->all,
					(struct jit_digest){ source->pid, source->device, source->inode }));
	digest = digest ?: vector_last(&digests->all);
	digest->max_size = digests->max_size;

	struct error *error = update(digest, source->kind == JIT_SOURCE_DUMP, fd, path, size);

	if (error)
		clear(digest);
	*result = !digest->offset || digest->dump.broken || digest->dump.in_junk ? NULL : digest;
	return error;
}

void jit_digests_end_segment(jit_digests *digests)
{
	size_t kept = 0;

	vector_for_each(digest, &digests->all) {
		if (!digest->is_used) {
			clear(digest);
			continue;
		}
		digest->is_used = false;
		digests->all.items[kept++] = *digest;
	}
	digests->all.count = kept;
}

void jit_digests_free(jit_digests *digests)
{
	vector_for_each(digest, &digests->all)
		clear(digest);
	vector_free(&digests->all);
}
