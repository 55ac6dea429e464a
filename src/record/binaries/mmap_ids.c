/*
 * For --buildid-mmap: puts a binary's build-id into its MMAP2 records, in place of its inode.
 *
 * The kernel could, but the earlier stages need the inode. They have identified each file by the end of the
 * pass, so its mappings wait here until then. One whose file is gone or has no id keeps its inode.
 */
#include "format/chunk.h"
#include "record/stages/stage.h"

enum {
	INODE_AT = RECORD_HEADER_SIZE + 32,
	ID_SIZE_FIELD = 4
};

struct mmap_ids {
	struct stage base;
	struct metadata files; /* only their identities */
	struct buffer waiting;
};

static struct error *prepare(void *state)
{
	struct stage *stage = state;

	stage->is_unneeded = !stage->context->plan->build_ids_in_mmaps;
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	struct mmap_ids *stage = state;
	struct chunk chunk;

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		if (chunk_read(&record, &chunk) && chunk.kind == CHUNK_FILE_IDENTITY)
			TRY(metadata_add_record(&stage->files, &record, stage->base.context->notes));
		buffer_append(record.type == PERF_RECORD_MMAP2 ? &stage->waiting : &stage->base.out,
			      record.bytes, record.size);
	}
	return NULL;
}

static void name_mapping(const struct mmap_ids *stage, uint8_t *bytes)
{
	struct record record = record_at(bytes, false);
	struct sideband sideband = sideband_decode(&stage->base.context->metadata, &record);
	const struct mmap_record *mmap = &sideband.mmap;
	const struct file_identity_chunk *file =
		sideband.kind == SIDEBAND_MMAP && mmap->has_inode
			? metadata_file_identity(&stage->files,
						 (struct inode_key){ mmap->major, mmap->minor, mmap->inode,
								     mmap->generation },
						 mmap->offset, sideband.time)
			: NULL;
	uint16_t misc = record.misc | PERF_RECORD_MISC_MMAP_BUILD_ID;

	if (!file || file->state != FILE_IDENTITY_READ || !file->build_id_size || file->start)
		return;
	memcpy(bytes + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
	memcpy(bytes + INODE_AT, (const uint8_t[ID_SIZE_FIELD]){ file->build_id_size }, ID_SIZE_FIELD);
	memcpy(bytes + INODE_AT + ID_SIZE_FIELD, file->build_id, BUILD_ID_MAX);
}

static struct error *release(void *state)
{
	struct mmap_ids *stage = state;
	uint8_t *bytes = (uint8_t *)stage->waiting.bytes;

	TRY_ALLOC(!stage->waiting.failed);
	for (size_t done = 0; done < stage->waiting.size; done += record_at(bytes + done, false).size)
		name_mapping(stage, bytes + done);
	buffer_append(&stage->base.out, bytes, stage->waiting.size);
	stage->waiting.size = 0;
	return NULL;
}

static void destroy(void *state)
{
	struct mmap_ids *stage = state;

	metadata_free(&stage->files);
	buffer_free(&stage->waiting);
}

const struct stage_ops mmap_ids_stage = {
	sizeof(struct mmap_ids), .prepare = prepare,	 .take = take,	     .end_pass = release,
	.finish = release,	 .restart = stage_reset, .destroy = destroy,
};
