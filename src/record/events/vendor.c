#include "record/events/vendor.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/library.h"

/* From the library's ABI. Each struct says its size, so that later versions take it too. */
enum {
	PFM_NOT_SUPPORTED = -1,
	PFM_INVALID = -2,
	PFM_NOT_FOUND = -4,
	PFM_FOR_PERF_WITH_MODIFIERS = 2,
	PFM_KERNEL_AND_USER = 1 | 8,
	PFM_CORE = 1,
	PFM_UNCORE = 2,
	PFM_UNIT_MASK = 1,
	PFM_PRESENT = 1,
	PFM_MAX_MODELS = 4096
};

struct pfm_model {
	const char *name, *description;
	size_t size;
	int id, kind, event_count, first_event, max_encoding, counters, fixed_counters;
	unsigned flags;
};

struct pfm_event {
	const char *name, *description, *equivalent;
	size_t size;
	uint64_t code;
	int model, data_type, index, attribute_count, reserved;
	unsigned flags;
};

struct pfm_attribute {
	const char *name, *description, *equivalent;
	size_t size;
	uint64_t code;
	int kind, index, control;
	unsigned flags;
	uint64_t default_value;
};

struct pfm_encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

struct pfm {
	const char *(*explain)(int code);
	int (*model)(int id, struct pfm_model *model);
	int (*next_event)(int index);
	int (*event)(int index, int os, struct pfm_event *event);
	int (*attribute)(int event, int index, int os, struct pfm_attribute *attribute);
	int (*encode)(const char *name, int levels, int os, struct pfm_encoding *encoding);
};

/* The library stays loaded, and sets itself up only once. */
static struct error *load(struct pfm *pfm)
{
	void *library = LIBRARY_OPEN("libpfm.so.4");
	int (*initialize)(void) = library ? LIBRARY_SYMBOL(library, pfm_initialize) : NULL;

	if (library) {
		*pfm = (struct pfm){ LIBRARY_SYMBOL(library, pfm_strerror),
				     LIBRARY_SYMBOL(library, pfm_get_pmu_info),
				     LIBRARY_SYMBOL(library, pfm_get_event_next),
				     LIBRARY_SYMBOL(library, pfm_get_event_info),
				     LIBRARY_SYMBOL(library, pfm_get_event_attr_info),
				     LIBRARY_SYMBOL(library, pfm_get_os_event_encoding) };
	}
	if (initialize && pfm->explain && pfm->model && pfm->next_event && pfm->event && pfm->attribute &&
	    pfm->encode && !initialize())
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "vendors' event names need libpfm.so.4, which cannot be loaded"),
		"install libpfm4");
}

/* Steps to the next model of hardware that this machine has. `model` starts out zeroed. */
static bool next_model(const struct pfm *pfm, struct pfm_model *model)
{
	for (int id = model->id + 1; id < PFM_MAX_MODELS; id++) {
		*model = (struct pfm_model){ .size = sizeof(*model) };
		if (!pfm->model(id, model) && model->flags & PFM_PRESENT &&
		    (model->kind == PFM_CORE || model->kind == PFM_UNCORE))
			return true;
	}
	return false;
}

/* Returns the library's code. Of two models for one PMU, the first wins. */
static int encode(const struct pfm *pfm, const char *name, vendor_attrs *attrs)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	struct pfm_encoding encoding = { &attr, .size = sizeof(encoding) };
	int code = pfm->encode(name, PFM_KERNEL_AND_USER, PFM_FOR_PERF_WITH_MODIFIERS, &encoding);

	vector_for_each(earlier, attrs)
		if (earlier->type == attr.type)
			return code;
	if (!code)
		attrs->items[attrs->count++] = attr;
	return code;
}

struct error *vendor_event_encode(const char *name, vendor_attrs *attrs)
{
	CLEANUP(buffer_free) struct buffer full_name = { 0 };
	struct pfm pfm = { 0 };
	int complaint = 0;

	TRY(load(&pfm));
	for (struct pfm_model model = { 0 }; next_model(&pfm, &model);) {
		full_name.size = 0;
		if (!strstr(name, "::"))
			buffer_printf(&full_name, "%s::", model.name);
		buffer_string(&full_name, name);
		TRY_ALLOC(!full_name.failed && vector_reserve(attrs, attrs->count + 1));

		int code = encode(&pfm, buffer_text(&full_name), attrs);

		if (code && code != PFM_NOT_FOUND && code != PFM_NOT_SUPPORTED && code != PFM_INVALID)
			complaint = code;
	}
	if (attrs->count || !complaint)
		return NULL;
	return error_with_cure(
		error_new(ERROR_USAGE, "libpfm4 refuses the event '%s': %s", name, pfm.explain(complaint)),
		"`sonde list %.*s` shows its forms", (int)strcspn(name, ".:"), name);
}

/* `mask` may be NULL. */
static struct error *visit_name(vendor_event_visitor *visit, void *context, const struct pfm_event *event,
				const struct pfm_attribute *mask)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	buffer_printf(&name, "%s%s%s", event->name, mask ? "." : "", mask ? mask->name : "");
	TRY_ALLOC(!name.failed);
	for (size_t i = 0; i < name.size; i++)
		name.bytes[i] = (char)tolower((unsigned char)name.bytes[i]);
	return visit(context, buffer_text(&name), mask ? mask->description : event->description);
}

static struct error *visit_event(const struct pfm *pfm, int index, vendor_event_visitor *visit, void *context)
{
	struct pfm_event event = { .size = sizeof(event) };
	bool has_masks = false;

	if (pfm->event(index, PFM_FOR_PERF_WITH_MODIFIERS, &event))
		return NULL;
	for (int i = 0; i < event.attribute_count; i++) {
		struct pfm_attribute mask = { .size = sizeof(mask) };

		if (pfm->attribute(index, i, PFM_FOR_PERF_WITH_MODIFIERS, &mask) ||
		    mask.kind != PFM_UNIT_MASK)
			continue;
		has_masks = true;
		TRY(visit_name(visit, context, &event, &mask));
	}
	return has_masks ? NULL : visit_name(visit, context, &event, NULL);
}

struct error *vendor_events_visit(vendor_event_visitor *visit, void *context)
{
	struct pfm pfm = { 0 };

	TRY(load(&pfm));
	for (struct pfm_model model = { 0 }; next_model(&pfm, &model);)
		for (int index = model.first_event; model.kind == PFM_CORE && index >= 0;
		     index = pfm.next_event(index))
			TRY(visit_event(&pfm, index, visit, context));
	return NULL;
}
