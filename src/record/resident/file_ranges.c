#include "record/resident/file_ranges.h"

#include <sys/mman.h>
#include <unistd.h>

#include "arch/access.h"
#include "base/file.h"
#include "base/remote_memory.h"
#include "base/sort.h"
#include "base/text.h"
#include "image/language.h"
#include "runtime/runtime.h"

enum {
	ACCESS_UNKNOWN = UINT8_MAX
};

static int open_code(const struct code_file *code, int32_t pid, uint64_t start, uint64_t size,
		     uint64_t offset)
{
	return mapped_file_open(
		&(struct file_mapping){ code->key, pid, start, size, .path = code->path, .offset = offset });
}

/* The runtimes that generate code all have a collector with memory of its own. */
static const char *find_own_heap(const struct code_file *code, const struct mmap_record *mmap)
{
	CLEANUP(file_close) int fd = open_code(code, mmap->pid, mmap->address, mmap->length, mmap->offset);
	struct elf_file *file = fd < 0 ? NULL : mapped_file_open_elf(fd, 0);
	const struct runtime *runtime = file ? runtime_in_binary(file, code->path) : NULL;
	bool is_go = file && elf_is_linked_by_go(file);

	elf_file_close(file);
	return is_go ? "Go" : runtime && runtime->has_code ? runtime->name : NULL;
}

static struct error *find_code(struct code_files *files, const struct mmap_record *mmap,
			       struct code_file **code)
{
	struct {
		struct inode_key inode;
		uint64_t size; /* a file that is rewritten in place keeps its inode */
	} key = { { mmap->major, mmap->minor, mmap->inode, mmap->generation }, mmap->length };
	struct code_file **known = map_put(&files->known, &key);

	TRY_ALLOC(known);
	if (!*known) {
		const char *path = arena_string(&files->paths, mmap->path);

		TRY_ALLOC(path && (*known = calloc(1, sizeof(**known))));
		**known = (struct code_file){ key.inode, path };
		(*known)->own_heap = find_own_heap(*known, mmap);
	}
	*code = *known;
	return NULL;
}

/* Puts `added`, unless it is NULL, in place of whatever lies from `start` to `end`. */
static struct error *replace(file_ranges *ranges, uint64_t start, uint64_t end,
			     const struct file_range *added)
{
	size_t first = search_boundary(i, 0, ranges->count, ranges->items[i].end <= start);
	size_t after = search_boundary(i, first, ranges->count, ranges->items[i].start < end);
	struct file_range parts[3];
	size_t count = 0;

	if (first < after && ranges->items[first].start < start) {
		parts[count] = ranges->items[first];
		parts[count++].end = start;
	}
	if (added)
		parts[count++] = *added;
	if (first < after && ranges->items[after - 1].end > end) {
		parts[count] = ranges->items[after - 1];
		parts[count].offset += end - parts[count].start;
		parts[count++].start = end;
	}
	if (first == after && !count)
		return NULL;
	TRY_ALLOC(vector_reserve(ranges, ranges->count + count));
	memmove(ranges->items + first + count, ranges->items + after,
		(ranges->count - after) * sizeof(*parts));
	memcpy(ranges->items + first, parts, count * sizeof(*parts));
	ranges->count += count - (after - first);
	return NULL;
}

/* A private mapping of /dev/zero is anonymous memory. That of hugetlbfs is not part of RssAnon. */
struct error *file_ranges_map(file_ranges *ranges, struct code_files *files, const struct mmap_record *mmap,
			      const struct code_file **code)
{
	struct file_range range = { mmap->address, mmap->address + mmap->length, mmap->offset,
				    .copies = !(mmap->flags & (MAP_SHARED | MAP_HUGETLB)) &&
					      mmap->protection & PROT_WRITE };
	bool is_anonymous = (!mmap->inode || text_equal(mmap->path, "/dev/zero")) &&
			    !(mmap->flags & MAP_SHARED) && !text_starts_with(mmap->path, "[v");

	if (mmap->executable && mmap->inode && !(mmap->flags & MAP_SHARED) && !is_anonymous)
		TRY(find_code(files, mmap, &range.code));
	*code = range.code;
	return replace(ranges, range.start, range.end, is_anonymous ? NULL : &range);
}

static const struct file_range *range_at(const file_ranges *ranges, uint64_t address)
{
	size_t count = vector_count_up_to(ranges, address);

	return count && address < ranges->items[count - 1].end ? &ranges->items[count - 1] : NULL;
}

static uint8_t access_of_code(const uint8_t *bytes, ssize_t size)
{
	struct access_recipe recipe = { DOUBT_NO_CODE };

	if (size > 0 && access_is_decodable(arch_native()))
		recipe = access_at(arch_native(), bytes, size);
	return recipe.operand.flags & (ACCESS_READ | ACCESS_WRITE) ?: ACCESS_UNKNOWN;
}

/* A binary's code comes from its file, since the process may have ended by now. */
static struct error *find_access(const file_ranges *ranges, const struct step *fault, uint8_t *access)
{
	const struct file_range *range = range_at(ranges, fault->ip);
	uint8_t bytes[MAX_INSTRUCTION_SIZE];

	if (!range || !range->code) {
		*access = access_of_code(bytes, (ssize_t)remote_memory_read(remote_memory_of_task(fault->pid),
									    fault->ip, bytes, sizeof(bytes)));
		return NULL;
	}

	uint64_t offset = fault->ip - range->start + range->offset;
	uint8_t *known = map_put(&range->code->accesses, &offset);

	TRY_ALLOC(known);
	if (!*known) {
		CLEANUP(file_close)
		int fd = open_code(range->code, fault->pid, range->start, range->end - range->start,
				   range->offset);

		*known = access_of_code(bytes, fd < 0 ? 0 : pread(fd, bytes, sizeof(bytes), (off_t)offset));
	}
	*access = *known;
	return NULL;
}

/* An unknown instruction, such as the kernel's, is taken to store in anonymous memory and to load from a
 * file. */
struct error *file_ranges_classify(const file_ranges *ranges, struct step *fault, bool *matters)
{
	const struct file_range *range = range_at(ranges, fault->address);
	uint8_t access = ACCESS_UNKNOWN;

	*matters = !range || range->copies;
	if (!*matters)
		return NULL;
	if (fault->mode == PERF_RECORD_MISC_USER)
		TRY(find_access(ranges, fault, &access));
	/* A call through memory loads its target and stores to the stack. */
	if (access == ACCESS_UNKNOWN
		    ? range != NULL
		    : !(access & ACCESS_WRITE) &&
			      fault->stack_pointer - sizeof(uint64_t) - fault->address >= fault->size)
		fault->kind = STEP_LOAD;
	return NULL;
}

void code_files_free(struct code_files *files)
{
	vector_for_each(code, &files->known.values) {
		if (*code)
			map_free(&(*code)->accesses);
		free(*code);
	}
	map_free(&files->known);
	arena_free(&files->paths);
}
