#include "record/system/pmu.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "record/system/machine.h"

bool pmu_read_entry(const struct pmu *pmu, const char *kind, const char *name, const char *suffix,
		    struct buffer *text)
{
	char path[PATH_MAX];

	text->size = 0;
	if (snprintf(path, sizeof(path), "%s/%s/%s%s", pmu->directory, kind, name, suffix) >=
	    (int)sizeof(path))
		return false;
	error_destroy(file_read_all(path, text));
	text->size = strcspn(buffer_text(text), "\n");
	return buffer_text(text)[0] != '\0';
}

static struct error *add_pmu(struct pmus *pmus, const char *devices, const char *name)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct pmu pmu = { name, arena_printf(&pmus->names.arena, "%s/%s", devices, name) };

	TRY_ALLOC(pmu.directory);
	if (!pmu_read_entry(&pmu, ".", "type", "", &text))
		return NULL;
	pmu.type = strtoul(text.bytes, NULL, 10);
	pmu.is_core = pmu_read_entry(&pmu, ".", "cpus", "", &text) || !strcmp(name, "cpu");
	pmu.is_uncore = !pmu.is_core && pmu_read_entry(&pmu, ".", "cpumask", "", &text);
	if (text.size < sizeof(pmu.cpus))
		snprintf(pmu.cpus, sizeof(pmu.cpus), "%s", buffer_text(&text));
	pmus->is_hybrid |= pmu.is_core && pmu_next_core(pmus, NULL);
	TRY_ALLOC(vector_push(&pmus->list, pmu));
	return NULL;
}

struct error *pmus_read(struct pmus *pmus)
{
	const char *devices =
		arena_printf(&pmus->names.arena, "%s/bus/event_source/devices", machine_sysfs());

	TRY_ALLOC(devices);
	TRY(names_read(&pmus->names, devices));
	vector_for_each(name, &pmus->names.list)
		TRY(add_pmu(pmus, devices, *name));
	return NULL;
}

void pmus_free(struct pmus *pmus)
{
	vector_free(&pmus->list);
	names_free(&pmus->names);
}

const struct pmu *pmu_next_core(const struct pmus *pmus, const struct pmu *after)
{
	vector_for_each(pmu, &pmus->list)
		if (pmu->is_core && (!after || pmu > after))
			return pmu;
	return NULL;
}

/* x86 calls its PMUs cpu, or cpu_core and the like. Arm's are named after their cores. */
bool pmus_ignore_precision(const struct pmus *pmus)
{
	const struct pmu *core = pmu_next_core(pmus, NULL);

	return core && !text_starts_with(core->name, "cpu");
}

static bool is_name_or_numbered(const char *own, const char *name)
{
	if (!text_starts_with(own, name))
		return false;

	const char *rest = own + strlen(name);

	return !rest[0] || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
	return is_name_or_numbered(pmu->name, name) ||
	       (text_starts_with(pmu->name, "uncore_") &&
		is_name_or_numbered(pmu->name + strlen("uncore_"), name));
}

struct error *pmu_list_entries(const struct pmu *pmu, const char *kind, struct names *names)
{
	const char *directory = arena_printf(&names->arena, "%s/%s", pmu->directory, kind);

	TRY_ALLOC(directory);
	return names_read(names, directory);
}

bool pmu_has_event(const struct pmu *pmu, const char *name)
{
	static const char *const details[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		if (text_ends_with(name, details[i]))
			return false;
	return !strchr(name, '/') && pmu_read_entry(pmu, "events", name, "", &text);
}

uint64_t pmu_format_mask(const char *bits)
{
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 };
	struct error *error = cpu_list_parse(&numbers, bits);
	uint64_t mask = 0;

	if (error) {
		error_destroy(error);
		return 0;
	}
	vector_for_each(bit, &numbers) {
		if (*bit >= 64)
			return 0;
		mask |= 1ULL << *bit;
	}
	return mask;
}
