#include "record/events/terms.h"

#include <stdio.h>

#include "base/text.h"
#include "record/events/sample_fields.h"
#include "record/events/sampling.h"

struct term {
	const char *key, *text; /* "1" if no value was given */
};

bool event_terms_raw_code(const char *text, uint64_t *code)
{
	if (text[0] != 'r')
		return false;

	const char *digits = text + (text_starts_with(text, "r0x") ? 3 : 1);
	size_t count = strspn(digits, "0123456789abcdefABCDEF");

	*code = strtoull(digits, NULL, 16);
	return count && count <= 16 && !digits[count];
}

/* Cuts the next term off `*rest`. */
static bool next_term(char **rest, struct term *term)
{
	char *value;

	do
		value = strsep(rest, ",");
	while (value && !*value);
	if (!value)
		return false;
	term->key = strsep(&value, "=");
	if (value && value[0] == '\'' && strlen(value) > 1 && text_ends_with(value, "'")) {
		value[strlen(value) - 1] = '\0';
		value++;
	}
	term->text = value ? value : "1";
	return true;
}

static struct error *read_number(const struct event_spec *event, struct term term, uint64_t min, uint64_t max,
				 uint64_t *value)
{
	if (text_to_u64(term.text, value) && *value >= min && *value <= max)
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "bad value '%s' for %s in event '%s'", term.text,
					 term.key, event->name),
			       "give a number from %llu to %#llx", (unsigned long long)min,
			       (unsigned long long)max);
}

static bool is_config(const char *name)
{
	return !strcmp(name, "config") || !strcmp(name, "config1") || !strcmp(name, "config2");
}

static __u64 *config_named(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return !strcmp(name, "config2") ? &attr->config2 : &attr->config;
}

/* Spreads the term's value over the bits that a format such as "config:0-7,32-35" names. */
static struct error *set_field(struct event_spec *event, struct term term, char *format)
{
	const char *word = strsep(&format, ":");
	__u64 *config = config_named(&event->attr, word);
	uint64_t mask = format ? pmu_format_mask(format) : 0, value;

	if (!is_config(word) || !mask)
		return error_new(ERROR_UNAVAILABLE, "sonde cannot set %s in event '%s'", term.key,
				 event->name);
	TRY(read_number(event, term, 0, UINT64_MAX >> (64 - __builtin_popcountll(mask)), &value));
	*config &= ~mask;
	for (; mask; mask &= mask - 1, value >>= 1)
		*config |= value & 1 ? mask & -mask : 0;
	return NULL;
}

static struct error *set_stacks(struct event_spec *event, const char *method)
{
	struct sampling sampling = { 0 };

	if (strcmp(method, "no") != 0)
		TRY(sampling_parse_stacks(&sampling, method));
	event->stacks_given = true;
	event->stacks = sampling.stacks;
	if (!event->stack_copy_size)
		event->stack_copy_size = sampling.stack_copy_size;
	return NULL;
}

/* Applies a term that every event has. Sets `*known` if `term` is such a term. */
static struct error *apply_common(struct event_spec *event, struct term term, bool *known)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t value = 0;

	*known = true;
	if (!strcmp(term.key, "period") || !strcmp(term.key, "freq")) {
		TRY(read_number(event, term, 1, INT64_MAX, &value));
		attr->freq = term.key[0] == 'f';
		attr->sample_period = value;
	} else if (!strcmp(term.key, "name")) {
		snprintf(event->name, sizeof(event->name) - strlen(":u"), "%s", term.text);
		event->takes_colon = true;
	} else if (!strcmp(term.key, "call-graph")) {
		return set_stacks(event, term.text);
	} else if (!strcmp(term.key, "stack-size")) {
		TRY(read_number(event, term, 1, SAMPLING_MAX_STACK_COPY, &value));
		event->stack_copy_size = align_up(value, 8);
	} else if (!strcmp(term.key, "max-stack")) {
		TRY(read_number(event, term, 1, UINT16_MAX, &value));
		attr->sample_max_stack = value;
	} else if (!strcmp(term.key, "branch_type")) {
		TRY(sample_fields_parse_branches(term.text, &value));
		attr->branch_sample_type = value;
	} else if (!strcmp(term.key, "no-inherit")) {
		event->no_inherit = true;
	} else {
		*known = false;
	}
	return NULL;
}

static struct error *apply_plain(struct event_spec *event, const struct pmu *pmu, struct term term)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	uint64_t code;
	bool known;

	if (pmu && pmu_read_entry(pmu, "format", term.key, "", &text))
		return set_field(event, term, text.bytes);
	if (is_config(term.key)) {
		buffer_printf(&text, "%s:0-63%c", term.key, '\0');
		TRY_ALLOC(!text.failed);
		return set_field(event, term, text.bytes);
	}
	TRY(apply_common(event, term, &known));
	if (known)
		return NULL;
	if (pmu && event_terms_raw_code(term.key, &code)) {
		event->attr.config = code;
		return NULL;
	}

	CLEANUP(names_free) struct names fields = { 0 };

	if (pmu)
		TRY(pmu_list_entries(pmu, "format", &fields));
	vector_for_each(field, &fields.list)
		buffer_printf(&text, "%s, ", *field);
	return error_with_cure(
		error_new(ERROR_USAGE, "unknown term '%s' in event '%s'", term.key, event->name),
		"use %sconfig, config1, config2, name, period, freq, call-graph, stack-size, max-stack, "
		"branch_type or no-inherit",
		buffer_text(&text));
}

static bool has_term(const char *terms, const char *key)
{
	for (const char *at = terms; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (text_starts_with(at, key) && at[strlen(key)] == '=')
			return true;
	}
	return false;
}

/* An event that sysfs lists is itself a list of terms. "?" marks one that the user must give. */
static struct error *apply_listed(struct event_spec *event, const struct pmu *pmu, const char *name,
				  const char *terms)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct term term;

	if (pmu_read_entry(pmu, "events", name, ".scale", &text))
		event->scale = strtod(text.bytes, NULL);
	if (pmu_read_entry(pmu, "events", name, ".unit", &text))
		snprintf(event->unit, sizeof(event->unit), "%s", text.bytes);
	if (!pmu_read_entry(pmu, "events", name, "", &text))
		return NULL;
	for (char *rest = text.bytes; next_term(&rest, &term);) {
		if (strcmp(term.text, "?") != 0)
			TRY(apply_plain(event, pmu, term));
		else if (!has_term(terms, term.key))
			return error_with_cure(error_new(ERROR_USAGE, "the event '%s' needs a value for %s",
							 event->name, term.key),
					       "write %s/%s,%s=NUMBER/", pmu->name, name, term.key);
	}
	return NULL;
}

/* Listed events go first, so that the user's own terms override theirs wherever they stand. */
struct error *event_terms_apply(struct event_spec *event, const struct pmu *pmu, const char *terms)
{
	for (int pass = 0; pass < 2; pass++) {
		CLEANUP(free_pointer) char *copy = strdup(terms);
		struct term term;

		TRY_ALLOC(copy);
		for (char *rest = copy; next_term(&rest, &term);) {
			bool is_listed = pmu && pmu_has_event(pmu, term.key);

			if (is_listed && !pass)
				TRY(apply_listed(event, pmu, term.key, terms));
			else if (!is_listed && pass)
				TRY(apply_plain(event, pmu, term));
		}
	}
	return NULL;
}
