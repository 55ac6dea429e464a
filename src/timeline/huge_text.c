#include "timeline/huge_text.h"

enum {
	HUGE_PAGE = 2 << 20,
	MAX_FORKS = 64,
	MAX_EXEC_MAPPINGS = 32
};

/* An exec maps the program, its interpreter and then the vdso. Returns how many mappings come before that. */
static size_t count_exec_mappings(const struct space *space)
{
	for (size_t i = 0; space->born && i < min_u64(space->listed.count, MAX_EXEC_MAPPINGS); i++)
		if (space->listed.items[i]->object &&
		    space->listed.items[i]->object->identity.kind == IMAGE_VDSO)
			return i;
	return 0;
}

bool huge_text_find(const struct space *space, const struct mmap_record *copy, struct mapping *text)
{
	if ((copy->address | copy->length) % HUGE_PAGE || space->generation > MAX_FORKS)
		return false;
	while (space->parent)
		space = space->parent;
	for (size_t i = count_exec_mappings(space); i--;) {
		const struct mapping *own = space->listed.items[i];
		uint64_t start = max_u64(own->range.start, copy->address);
		uint64_t end = min_u64(own->range.end, saturating_add(copy->address, copy->length));

		if (start >= end || !own->record.executable || own->may_hold_jit)
			continue;
		*text = (struct mapping){ .object = own->object,
					  .record = own->record,
					  .may_hold_jit = true };
		text->record.offset += start - own->range.start;
		text->record.address = start;
		text->record.length = end - start;
		return true;
	}
	return false;
}
