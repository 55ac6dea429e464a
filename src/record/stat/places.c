#include "record/stat/places.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "record/system/machine.h"
#include "record/system/names.h"

/* Some drivers say -1 for a level that they do not have. */
static uint32_t read_level(const char *directory, const char *level)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/topology/%s_id", directory, level) < (int)sizeof(path))
		error_destroy(file_read_all(path, &text));

	long number = strtol(buffer_text(&text), NULL, 10);

	return number < 0 ? 0 : (uint32_t)number;
}

static struct error *read_node(const char *directory, uint32_t *node)
{
	CLEANUP(names_free) struct names entries = { 0 };
	uint64_t number;

	TRY(names_read(&entries, directory));
	vector_for_each(name, &entries.list)
		if (text_starts_with(*name, "node") && text_to_u64(*name + strlen("node"), &number))
			*node = number;
	return NULL;
}

static struct error *read_place(uint32_t cpu, enum count_split split, struct cpu_place *place)
{
	static const struct {
		const char *file, *mark;
	} levels[] = { { "physical_package", "S" }, { "die", "-D" }, { "core", "-C" } };
	CLEANUP(buffer_free) struct buffer directory = { 0 };
	char *label = place->label.text;

	*place = (struct cpu_place){ { split == SPLIT_BY_CPU ? cpu : 0 } };
	buffer_printf(&directory, "%s/devices/system/cpu/cpu%u", machine_sysfs(), cpu);
	TRY_ALLOC(!directory.failed);
	if (split == SPLIT_BY_NODE)
		TRY(read_node(buffer_text(&directory), place->numbers));
	if (split == SPLIT_BY_NODE || split == SPLIT_BY_CPU) {
		sprintf(label, "%s%u", split == SPLIT_BY_CPU ? "CPU" : "N", place->numbers[0]);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(levels) && i + split <= SPLIT_BY_SOCKET; i++) {
		place->numbers[i] = read_level(buffer_text(&directory), levels[i].file);
		label += sprintf(label, "%s%u", levels[i].mark, place->numbers[i]);
	}
	return NULL;
}

static int compare_places(const void *a, const void *b)
{
	const uint32_t *left = a, *right = b;

	return COMPARE(left[0], right[0]) ?: COMPARE(left[1], right[1]) ?: COMPARE(left[2], right[2]);
}

struct error *cpu_places_read(struct cpu_places *places, const u32_vector *cpus, enum count_split split)
{
	CLEANUP(free_pointer) struct cpu_place *each = calloc(cpus->count, sizeof(*each));
	__auto_type list = &places->list;

	TRY_ALLOC(each && vector_reserve(list, cpus->count));
	for (size_t i = 0; i < cpus->count; i++) {
		TRY(read_place(cpus->items[i], split, &each[i]));
		list->items[i] = each[i];
	}
	qsort(list->items, cpus->count, sizeof(*each), compare_places);
	for (size_t i = 0; i < cpus->count; i++)
		if (!list->count || compare_places(vector_last(list), &list->items[i]))
			list->items[list->count++] = list->items[i];
	for (size_t i = 0; i < cpus->count; i++) {
		const struct cpu_place *place =
			bsearch(&each[i], list->items, list->count, sizeof(*each), compare_places);

		while (places->of_cpu.count <= cpus->items[i])
			TRY_ALLOC(vector_push(&places->of_cpu, NO_ID));
		places->of_cpu.items[cpus->items[i]] = place - list->items;
	}
	return NULL;
}

void cpu_places_free(struct cpu_places *places)
{
	vector_free(&places->list);
	vector_free(&places->of_cpu);
}
