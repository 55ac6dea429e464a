#include "timeline/jit/index.h"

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
	function->layer = timed ? JIT_LAYER_TIMED : JIT_LAYER_UNTIMED;
	TRY_ALLOC(vector_push(&index->functions, function));
	index->has_observed |= function->is_observed;
	if (timed) {
		index->last_timed_birth = max_u64(index->last_timed_birth, function->range.born);
		return range_history_displace(&index->timed, &function->range, end_life);
	}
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

static void contest(struct range *displaced, struct range *by)
{
	struct jit_function *older = (struct jit_function *)displaced, *newer = (struct jit_function *)by;

	older->died = newer->listed;
	newer->contested |=
		strcmp(older->name, newer->name) != 0 || (older->contested && older->listed > by->born);
}

struct error *jit_index_add_listed(struct jit_index *index, struct jit_function pair[2])
{
	TRY_ALLOC(vector_push(&index->functions, pair));
	pair[0].died = UINT64_MAX;
	pair[0].layer = JIT_LAYER_LISTED;
	pair[1] = pair[0];
	pair[1].ambiguous = true;
	return range_history_displace(&index->listed, &pair->range, contest);
}

const struct jit_function *jit_index_find_listed(const struct jit_index *index, struct runtime_address at,
						 uint64_t time, struct lifetime *valid)
{
	const struct jit_function *pair = (const void *)range_history_find(&index->listed, at, time, valid);

	if (!pair)
		return NULL;
	if (pair->contested)
		lifetime_cut(valid, pair->listed, time);
	/* What a later line leaves of it may still be in use: some maps list parts within a whole. */
	lifetime_cut(valid, pair->died, time);
	return &pair[(pair->contested && time < pair->listed) || time >= pair->died];
}

const struct jit_function *jit_index_find_first_listed(const struct jit_index *index,
						       struct runtime_address at)
{
	const struct range *first = range_history_find(&index->listed, at, UINT64_MAX, &FOREVER);

	for (uint64_t none_before = 0; first && none_before < first->born;) {
		uint64_t middle = none_before + (first->born - 1 - none_before) / 2;
		const struct range *earlier = range_history_find(&index->listed, at, middle, &FOREVER);

		if (earlier)
			first = earlier;
		else
			none_before = middle + 1;
	}
	return first ? (const struct jit_function *)first + 1 : NULL;
}

const struct jit_function *jit_index_find_untimed(const struct jit_index *index, struct runtime_address at)
{
	return (const void *)range_history_find(&index->untimed, at, 0, &FOREVER);
}

void jit_index_free(struct jit_index *index)
{
	range_history_free(&index->timed);
	range_history_free(&index->listed);
	range_history_free(&index->untimed);
	vector_free(&index->functions);
}

bool jit_function_read(const struct jit_function *function, struct dump_bytes which, uint64_t from,
		       void *bytes, size_t size)
{
	CLEANUP(file_close) int fd = -1;
	const char *path = function->object->copy_path ?: function->object->path;
	size_t got = 0;

	if (saturating_add(from, size) > which.size)
		return false;
	if (function->store)
		return jit_store_read(function->store, which.offset + from, bytes, size);

	/* A recording can name more dumps than a process may keep open. */
	struct error *error = file_open_regular(path, &fd, NULL);

	if (!error)
		error = file_read_at(fd, path, bytes, size, which.offset + from, &got);
	error_destroy(error);
	return got == size;
}
