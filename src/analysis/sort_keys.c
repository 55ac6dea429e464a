#include "analysis/sort_keys.h"

#include <strings.h>

static const struct sort_key_info infos[SORT_KEY_COUNT] = {
	[SORT_COMM] = { "comm", "Command" },
	[SORT_PID] = { "pid", "Pid:Command" },
	[SORT_TID] = { "tid", "Tid:Command" },
	[SORT_CPU] = { "cpu", "CPU" },
	[SORT_OBJECT] = { "dso", "Shared Object", ASPECT_OBJECT },
	[SORT_SYMBOL] = { "symbol", "Symbol", ASPECT_SYMBOL },
	[SORT_LINE] = { "srcline", "Source:Line", ASPECT_LINE },
	[SORT_FILE] = { "srcfile", "Source File", ASPECT_FILE },
	[SORT_TIER] = { "tier", "Tier", ASPECT_TIER },
	[SORT_COMPILATION] = { "compilation", "Compilation", ASPECT_COMPILATION },
	[SORT_HOST] = { "host", "Host" },
	[SORT_OBJECT_FROM] = { "dso_from", "Source Shared Object", ASPECT_OBJECT, true },
	[SORT_OBJECT_TO] = { "dso_to", "Target Shared Object", ASPECT_OBJECT },
	[SORT_SYMBOL_FROM] = { "symbol_from", "Source Symbol", ASPECT_SYMBOL, true },
	[SORT_SYMBOL_TO] = { "symbol_to", "Target Symbol", ASPECT_SYMBOL },
	[SORT_LINE_FROM] = { "srcline_from", "From Source:Line", ASPECT_LINE, true },
	[SORT_LINE_TO] = { "srcline_to", "To Source:Line", ASPECT_LINE },
	[SORT_MISPREDICT] = { "mispredict", "Branch Mispredicted" },
	[SORT_CYCLES] = { "cycles", "Basic Block Cycles" },
};

const struct sort_key_info *sort_key_info(enum sort_key key)
{
	return &infos[key];
}

struct error *sort_keys_add(struct sort_keys *sort, const char *list)
{
	for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
		size_t length = strcspn(list, ", ");
		enum sort_key key = 0;

		while (key < SORT_KEY_COUNT && strncasecmp(infos[key].name, list, length) != 0)
			key++;
		if (key == SORT_KEY_COUNT)
			return error_with_cure(
				error_new(ERROR_USAGE, "sonde has no sort key '%.*s'", (int)length, list),
				"--sort takes host, comm, pid, tid, cpu, dso, sym, srcline, srcfile, tier "
				"and compilation; for branches also dso_from, dso_to, symbol_from, "
				"symbol_to, srcline_from, srcline_to, mispredict and cycles");
		if (!sort_keys_have(sort, key))
			sort->keys[sort->count++] = key;
		list += length;
	}
	return sort->count ? NULL : error_new(ERROR_USAGE, "--sort needs at least one key, such as sym");
}

bool sort_keys_have(const struct sort_keys *sort, enum sort_key key)
{
	for (size_t i = 0; i < sort->count; i++)
		if (sort->keys[i] == key)
			return true;
	return false;
}

void sort_keys_put_first(struct sort_keys *sort, enum sort_key key)
{
	if (sort_keys_have(sort, key))
		return;
	memmove(sort->keys + 1, sort->keys, sort->count++ * sizeof(*sort->keys));
	sort->keys[0] = key;
}

bool sort_keys_need_branches(const struct sort_keys *sort)
{
	for (size_t i = 0; i < sort->count; i++)
		if (sort->keys[i] >= SORT_OBJECT_FROM)
			return true;
	return false;
}

unsigned sort_keys_aspects(const struct sort_keys *sort, bool of_source)
{
	unsigned aspects = 0;

	for (size_t i = 0; i < sort->count; i++)
		if (infos[sort->keys[i]].of_source == of_source)
			aspects |= infos[sort->keys[i]].aspect;
	return aspects;
}
