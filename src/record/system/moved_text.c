#include "record/system/moved_text.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remote_memory.h"
#include "format/jit_mapping.h"
#include "record/system/mapped_file.h"

enum {
	COMPARED_PIECES = 4,
	WORDS_OF_A_PIECE = 128
};

/* A mapping that may be the end of an ELF file's data. The file is opened when it is first asked about. */
struct anchor {
	const struct user_mapping *data;
	bool is_open;
	int fd;
	struct elf_file *elf; /* NULL unless the mapping is that */
	uint64_t bias;
};

static uint64_t page_start(uint64_t address)
{
	return address - address % sysconf(_SC_PAGESIZE);
}

static uint64_t page_end(uint64_t address)
{
	return align_up(address, sysconf(_SC_PAGESIZE));
}

static bool may_be_data(const struct user_mapping *mapping)
{
	return mapping->inode && mapping->protection == (PROT_READ | PROT_WRITE) &&
	       mapping->flags & MAP_PRIVATE;
}

static bool may_be_copy(const struct user_mapping *mapping)
{
	return mapping->protection & PROT_EXEC && jit_mapping_may_hold_code(&(struct mmap_record){
							  .path = mapping->path, .flags = mapping->flags });
}

static void anchor_close(struct anchor *anchor)
{
	elf_file_close(anchor->elf);
	if (anchor->is_open)
		file_close(&anchor->fd);
	*anchor = (struct anchor){ 0 };
}

static void anchor_open(struct anchor *anchor, uint32_t pid)
{
	const struct user_mapping *data = anchor->data;

	anchor->is_open = true;
	anchor->fd = mapped_file_open(&(struct file_mapping){ { data->major, data->minor, data->inode },
							      pid,
							      data->start,
							      data->size,
							      .path = data->path });

	struct elf_file *elf = mapped_file_open_elf(anchor->fd, 0);

	if (!elf)
		return;
	vector_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_W) ||
		    page_end(segment->offset + segment->file_size) != data->offset + data->size ||
		    page_start(segment->offset) > data->offset)
			continue;
		anchor->elf = elf;
		anchor->bias = data->start + data->size - page_end(segment->address + segment->file_size);
	}
	if (!anchor->elf)
		elf_file_close(elf);
}

/* Memory that is closed to this user, or not filled in yet, says nothing. A few patches do not count. */
static bool holds_other_code(uint32_t pid, const struct user_mapping *text, struct elf_file *elf)
{
	uint64_t in_memory[WORDS_OF_A_PIECE], in_file[WORDS_OF_A_PIECE];
	struct remote_memory memory = remote_memory_of_task((int32_t)pid);
	int balance = 0;

	for (uint64_t at = 0; at < text->size; at += text->size / COMPARED_PIECES) {
		if (remote_memory_read(memory, text->start + at, in_memory, sizeof(in_memory)) <
			    sizeof(in_memory) ||
		    !paged_file_copy(&elf->contents, text->offset + at, in_file, sizeof(in_file)))
			continue;
		for (size_t i = 0; i < WORDS_OF_A_PIECE; i++)
			balance += !in_memory[i] ? 0 : in_memory[i] == in_file[i] ? 1 : -1;
	}
	return balance < 0;
}

/* Sets `*text` to the part of `copy` that lies where the anchor's file has code. */
static bool find_text(struct anchor *anchor, uint32_t pid, const struct user_mapping *copy,
		      struct user_mapping *text)
{
	if (!anchor->data || anchor->data->inode == copy->inode)
		return false;
	if (!anchor->is_open)
		anchor_open(anchor, pid);
	if (!anchor->elf)
		return false;
	vector_for_each(segment, &anchor->elf->segments) {
		uint64_t first = anchor->bias + page_start(segment->address);
		uint64_t start = max_u64(first, copy->start);
		uint64_t end = min_u64(anchor->bias + page_end(segment->address + segment->file_size),
				       copy->start + copy->size);

		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || start >= end)
			continue;
		*text = *anchor->data;
		text->start = start;
		text->size = end - start;
		text->offset = page_start(segment->offset) + start - first;
		text->protection = copy->protection;
		return !holds_other_code(pid, text, anchor->elf);
	}
	return false;
}

static bool push_part(mapping_list *list, struct user_mapping whole, uint64_t start, uint64_t end)
{
	whole.offset += whole.inode ? start - whole.start : 0;
	whole.start = start;
	whole.size = end - start;
	return !whole.size || vector_push(list, (struct listed_mapping){ whole });
}

/* Linkers put the data after the text. BOLT adds its new text after the data. */
static struct error *restore(uint32_t pid, const mapping_list *shown, mapping_list *list)
{
	CLEANUP(anchor_close) struct anchor before = { 0 };
	CLEANUP(anchor_close) struct anchor after = { 0 };
	size_t next = 0;

	for (size_t i = 0; i < shown->count; i++) {
		const struct user_mapping *mapping = &shown->items[i].mapping;
		struct user_mapping text;

		if (i == next) {
			anchor_close(&before);
			before = after;
			do
				next++;
			while (next < shown->count && !may_be_data(&shown->items[next].mapping));
			after = (struct anchor){ next < shown->count ? &shown->items[next].mapping : NULL };
		}
		if (may_be_copy(mapping) &&
		    (find_text(&after, pid, mapping, &text) || find_text(&before, pid, mapping, &text)))
			TRY_ALLOC(push_part(list, *mapping, mapping->start, text.start) &&
				  vector_push(list, (struct listed_mapping){ text, true }) &&
				  push_part(list, *mapping, text.start + text.size,
					    mapping->start + mapping->size));
		else
			TRY_ALLOC(vector_push(list, shown->items[i]));
	}
	return NULL;
}

struct error *moved_text_list_mappings(uint32_t pid, struct buffer *text, mapping_list *list)
{
	CLEANUP(vector_cleanup) mapping_list shown = { 0 };

	TRY_ALLOC(!text->failed);
	for (char *rest = text->bytes, *line; (line = strsep(&rest, "\n"));) {
		struct listed_mapping listed = { 0 };

		if (maps_parse_line(line, &listed.mapping))
			TRY_ALLOC(vector_push(&shown, listed));
	}
	return restore(pid, &shown, list);
}
