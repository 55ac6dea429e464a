#include "timeline/jit_index.h"

#include "base/file.h"

static void end_life(struct range *displaced, struct range *by)
{
	((struct jit_function *)displaced)->died = max_u64(by->born, displaced->born);
}

static void mark_ambiguous(struct range *displaced, struct range *by)
{
	struct jit_function *older = (struct jit_function *)displaced, *newer = (struct jit_function *)by;

	if (older->ambiguous || strcmp(older->name, newer->name) != 0)
		older->ambiguous = newer->ambiguous = true;
}

struct error *jit_index_add(struct jit_index *index, struct jit_function *function, bool timed)
{
	function->died = UINT64_MAX;
	TRY_ALLOC(vector_push(&index->functions, function));
	if (timed)
		return range_history_displace(&index->timed, &function->range, end_life);
	function->range.born = 0;
	return range_history_displace(&index->untimed, &function->range, mark_ambiguous);
}

const struct jit_function *jit_index_find(const struct jit_index *index, struct runtime_address at,
					  uint64_t time, struct lifetime *valid)
{
	const struct jit_function *function =
		(const void *)range_history_find(&index->timed, at, time, valid);

	if (function)
		lifetime_cut(valid, function->died, time);
	return function;
}

const struct jit_function *jit_index_find_untimed(const struct jit_index *index, struct runtime_address at)
{
	return (const void *)range_history_find(&index->untimed, at, 0, &FOREVER);
}

void jit_index_free(struct jit_index *index)
{
	range_history_free(&index->timed);
	range_history_free(&index->untimed);
	vector_free(&index->functions);
}

bool jit_function_read(const struct jit_function *function, struct dump_bytes which, uint64_t from,
		       void *bytes, size_t size)
{
	CLEANUP(file_close) int fd = -1;
	const char *path = function->object->path;
	size_t got = 0;

	if (saturating_add(from, size) > which.size)
		return false;

	/* A recording can name more dumps than a process may keep open. */
	struct error *error = file_open_regular(path, &fd, NULL);

	if (!error)
		error = file_read_at(fd, path, bytes, size, which.offset + from, &got);
	error_destroy(error);
	return got == size;
}
