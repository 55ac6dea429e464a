#include "record/events/catalogue.h"

#include <errno.h>

#include "base/interner.h"
#include "format/event_name.h"
#include "record/counters/open.h"
#include "record/counters/refusal.h"
#include "record/events/vendor.h"
#include "record/system/machine.h"
#include "record/system/pmu.h"
#include "record/system/tracefs.h"

/* Adds the event, with copies of its texts. */
static struct error *add(struct catalogue *catalogue, struct listed_event event)
{
	const char **texts[] = { &event.name, &event.alias, &event.terms, &event.unit };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (*texts[i] && **texts[i])
			TRY_ALLOC(*texts[i] = arena_string(&catalogue->arena, *texts[i]));
		else
			*texts[i] = NULL;
	}
	TRY_ALLOC(event.name && vector_push(&catalogue->events, event));
	return NULL;
}

/* Where no event may be opened at all, the software ones are still known to exist. */
static bool exists(struct perf_event_attr attr, struct notes *notes)
{
	attr.size = PERF_ATTR_SIZE_VER0;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = true;

	int errnum = counter_probe(&attr);

	if (errnum != EACCES && errnum != EPERM && errnum != ENOSYS)
		return !errnum;
	notes_add_error(notes, refusal_explain(&(struct refusal){
				       errnum, "events", &attr, machine_setting("perf_event_paranoid", 2) }));
	return attr.type == PERF_TYPE_SOFTWARE;
}

static struct error *add_generic(struct catalogue *catalogue, enum event_kind kind, struct notes *notes)
{
	struct perf_event_attr attr = { .type = kind == KIND_HARDWARE ? PERF_TYPE_HARDWARE
								      : PERF_TYPE_SOFTWARE };

	for (const char *spellings; (spellings = event_spellings(attr.type, attr.config)); attr.config++) {
		CLEANUP(buffer_free) struct buffer name = { 0 };
		const char *alias = strchr(spellings, ' ');

		event_append_name(&name, &attr);
		if (exists(attr, notes))
			TRY(add(catalogue,
				(struct listed_event){ kind, buffer_text(&name), alias ? alias + 1 : NULL }));
	}
	return NULL;
}

static struct error *add_caches(struct catalogue *catalogue, struct notes *notes)
{
	enum {
		OPERATIONS = PERF_COUNT_HW_CACHE_OP_MAX,
		RESULTS = PERF_COUNT_HW_CACHE_RESULT_MAX
	};

	for (unsigned i = 0; i < PERF_COUNT_HW_CACHE_MAX * OPERATIONS * RESULTS; i++) {
		CLEANUP(buffer_free) struct buffer name = { 0 };
		struct perf_event_attr attr = { .type = PERF_TYPE_HW_CACHE,
						.config = i / RESULTS / OPERATIONS |
							  i / RESULTS % OPERATIONS << 8 | i % RESULTS << 16 };

		event_append_name(&name, &attr);
		if (exists(attr, notes))
			TRY(add(catalogue, (struct listed_event){ KIND_CACHE, buffer_text(&name) }));
	}
	return NULL;
}

static struct error *add_pmu_events(struct catalogue *catalogue, const struct pmu *pmu)
{
	CLEANUP(names_free) struct names names = { 0 };
	CLEANUP(buffer_free) struct buffer terms = { 0 };
	CLEANUP(buffer_free) struct buffer unit = { 0 };

	TRY(pmu_list_entries(pmu, "events", &names));
	vector_for_each(name, &names.list) {
		if (!pmu_has_event(pmu, *name))
			continue;
		pmu_read_entry(pmu, "events", *name, "", &terms);
		pmu_read_entry(pmu, "events", *name, ".unit", &unit);
		TRY(add(catalogue, (struct listed_event){
					   KIND_PMU, arena_printf(&names.arena, "%s/%s/", pmu->name, *name),
					   .terms = buffer_text(&terms), .unit = buffer_text(&unit) }));
	}
	return NULL;
}

static struct error *add_pmu_form(struct catalogue *catalogue, const struct pmu *pmu)
{
	CLEANUP(names_free) struct names fields = { 0 };
	CLEANUP(buffer_free) struct buffer form = { 0 };

	TRY(pmu_list_entries(pmu, "format", &fields));
	if (!fields.list.count)
		return NULL;
	buffer_string(&form, pmu->name);
	vector_for_each(field, &fields.list)
		buffer_printf(&form, "%c%s=N", field == fields.list.items ? '/' : ',', *field);
	buffer_char(&form, '/');
	return add(catalogue, (struct listed_event){ KIND_FORM, buffer_text(&form) });
}

static struct error *add_from_sysfs(struct catalogue *catalogue, enum event_kind kind)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_read(&pmus));
	if (kind == KIND_FORM && pmu_next_core(&pmus, NULL))
		TRY(add(catalogue, (struct listed_event){ kind, "rNNN" }));
	vector_for_each(pmu, &pmus.list) {
		if (kind == KIND_FORM && pmu->type == PERF_TYPE_BREAKPOINT)
			TRY(add(catalogue, (struct listed_event){ kind, "mem:ADDRESS[/LENGTH][:ACCESS]" }));
		/* Probes take a pointer to a path or a symbol, which no term can give. */
		if (strcmp(pmu->name, "uprobe") != 0 && strcmp(pmu->name, "kprobe") != 0)
			TRY(kind == KIND_FORM ? add_pmu_form(catalogue, pmu)
					      : add_pmu_events(catalogue, pmu));
	}
	return NULL;
}

/* Two kinds of core have many names in common. */
struct vendor_listing {
	struct catalogue *catalogue;
	struct interner seen;
};

static struct error *add_vendor_event(void *context, const char *name, const char *description)
{
	struct vendor_listing *listing = context;
	uint32_t known = interner_count(&listing->seen),
		 id = interner_add(&listing->seen, name, strlen(name));

	TRY_ALLOC(id != NO_ID);
	return id < known ? NULL
			  : add(listing->catalogue,
				(struct listed_event){ KIND_VENDOR, name, .terms = description });
}

/* libpfm4 goes by the CPU's model, also in a virtual machine that has no counters. */
static struct error *add_vendor_events(struct catalogue *catalogue, struct notes *notes)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	struct vendor_listing listing = { catalogue };

	TRY(pmus_read(&pmus));
	if (pmu_next_core(&pmus, NULL))
		notes_add_error(notes, vendor_events_visit(add_vendor_event, &listing));
	interner_free(&listing.seen);
	return NULL;
}

static struct error *add_tracepoints(struct catalogue *catalogue, struct notes *notes)
{
	CLEANUP(vector_cleanup) tracepoint_list found = { 0 };

	notes_add_error(notes, tracefs_find("*:*", &found));
	vector_for_each(tracepoint, &found)
		TRY(add(catalogue, (struct listed_event){ KIND_TRACEPOINT, tracepoint->name }));
	return NULL;
}

struct error *catalogue_add(struct catalogue *catalogue, enum event_kind kind, struct notes *notes)
{
	switch (kind) {
	case KIND_HARDWARE:
	case KIND_SOFTWARE:
		return add_generic(catalogue, kind, notes);
	case KIND_CACHE:
		return add_caches(catalogue, notes);
	case KIND_PMU:
	case KIND_FORM:
		return add_from_sysfs(catalogue, kind);
	case KIND_VENDOR:
		return add_vendor_events(catalogue, notes);
	case KIND_TRACEPOINT:
		return add_tracepoints(catalogue, notes);
	default:
		for (enum tool_event tool = TOOL_DURATION; tool < TOOL_END; tool++)
			TRY(add(catalogue,
				(struct listed_event){ KIND_TOOL, tool_event_name(tool), .unit = "ns" }));
		return NULL;
	}
}

void catalogue_free(struct catalogue *catalogue)
{
	vector_free(&catalogue->events);
	arena_free(&catalogue->arena);
}
