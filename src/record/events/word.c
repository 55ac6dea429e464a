#include "record/events/word.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

#include "base/text.h"
#include "format/event_name.h"
#include "record/events/arm_names.h"
#include "record/events/terms.h"
#include "record/events/vendor.h"
#include "record/system/tracefs.h"

struct word {
	const char *text;
	char head[EVENT_NAME_SIZE];
	const char *terms, *modifiers; /* within `head`, behind its end; NULL and "" if there are none */
};

static struct error *apply_modifiers(struct event_spec *event, const char *own, const char *of_group)
{
	struct perf_event_attr *attr = &event->attr;
	char all[EVENT_NAME_SIZE + EVENT_NAME_RESERVE];
	unsigned precision = 0;

	snprintf(all, sizeof(all), "%s%s", own, of_group);
	for (const char *at = all; *at; at++)
		precision += *at == 'p';
	if (all[strspn(all, "ukhpPGHISDWe")] || precision > EVENT_MAX_PRECISE)
		return error_with_cure(error_new(ERROR_USAGE, "unknown modifier in event '%s'", event->name),
				       "use :u (user), :k (kernel), :h (hypervisor), :G (guest), :H (host), "
				       ":I (not idle), :p to :ppp or :P (precision), :S (read values), :D "
				       "(pinned), :e (exclusive) or :W (weak group)");
	event->levels_given = strpbrk(all, "ukh");
	event->best_precision = strchr(all, 'P');
	event->reads_values = strchr(all, 'S');
	event->is_weak = strchr(all, 'W');
	attr->precise_ip = precision;
	attr->exclude_user = event->levels_given && !strchr(all, 'u');
	attr->exclude_kernel = event->levels_given && !strchr(all, 'k');
	attr->exclude_hv = event->levels_given && !strchr(all, 'h');
	attr->exclude_guest = !strchr(all, 'G');
	attr->exclude_host = strchr(all, 'G') && !strchr(all, 'H');
	attr->exclude_idle = strchr(all, 'I') != NULL;
	attr->pinned = strchr(all, 'D') != NULL;
	attr->exclusive = strchr(all, 'e') != NULL;
	return NULL;
}

/* Returns the config that a listed event or a field of the PMU sets, or zeros if the PMU has no such word. */
static struct perf_event_attr attr_of_term(const struct pmu *pmu, const char *kind, const char *name)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct event_spec event = { 0 };

	if (name && pmu_read_entry(pmu, kind, name, "", &text))
		error_destroy(event_terms_apply(&event, pmu, name));
	return event.attr;
}

/* `event` has its number, and may have a name. `pmu` may be NULL. */
static struct error *add(struct event_reading *reading, const struct word *word, const struct pmu *pmu,
			 struct event_spec *event)
{
	if (!event->name[0])
		snprintf(event->name, sizeof(event->name), "%s", word->text);
	event->takes_colon = !word->modifiers[0] && !text_ends_with(event->name, "/");
	if (pmu) {
		memcpy(event->cpus, pmu->cpus, sizeof(event->cpus));
		event->is_uncore = pmu->is_uncore;
		event->is_hybrid = pmu->is_core && reading->pmus->is_hybrid;
		event->privilege_filter = attr_of_term(pmu, "format", "swfilt").config2;
	}
	event->ignores_precision =
		pmus_ignore_precision(reading->pmus) && (pmu ? pmu->is_core : attr_needs_pmu(&event->attr));
	if (word->terms)
		TRY(event_terms_apply(event, pmu, word->terms));
	TRY(apply_modifiers(event, word->modifiers, reading->group_modifiers));
	TRY_ALLOC(vector_push(reading->events, *event));
	return NULL;
}

static void take_config(struct event_spec *event, const struct perf_event_attr *attr)
{
	event->attr.config = attr->config;
	event->attr.config1 = attr->config1;
	event->attr.config2 = attr->config2;
}

/* Returns the PMU that counts what libpfm4 has encoded, or NULL. A raw code is for the only kind of core. */
static const struct pmu *pmu_of_attr(const struct pmus *pmus, const struct perf_event_attr *attr)
{
	vector_for_each(pmu, &pmus->list)
		if (pmu->type == attr->type)
			return pmu;
	return attr->type == PERF_TYPE_RAW && !pmus->is_hybrid ? pmu_next_core(pmus, NULL) : NULL;
}

/* Sets `*found` if a first term that the PMU does not know is a vendor's name. If not, it is a bad term. */
static struct error *apply_vendor_term(const struct pmus *pmus, const struct pmu *pmu, const char *term,
				       struct event_spec *event, bool *found)
{
	CLEANUP(vector_cleanup) vendor_attrs attrs = { 0 };
	CLEANUP(buffer_free) struct buffer format = { 0 };

	if (!*term || strchr(term, '=') || pmu_has_event(pmu, term) ||
	    pmu_read_entry(pmu, "format", term, "", &format))
		return NULL;

	struct error *error = vendor_event_encode(term, &attrs);

	if (error && error->kind != ERROR_UNAVAILABLE)
		return error;
	error_destroy(error);
	vector_for_each(attr, &attrs) {
		if (pmu_of_attr(pmus, attr) == pmu) {
			take_config(event, attr);
			*found = true;
		}
	}
	return NULL;
}

/* Adds the word as if it had been written PMU/HEAD,TERMS/MODIFIERS, or without the HEAD. */
static struct error *add_on_pmu(struct event_reading *reading, const struct word *word, const struct pmu *pmu,
				bool with_head)
{
	CLEANUP(buffer_free) struct buffer terms = { 0 };
	struct event_spec event = { .attr.type = pmu->type };
	struct word whole = *word;

	buffer_printf(&terms, "%s%s%s", with_head ? word->head : "", with_head && word->terms ? "," : "",
		      word->terms ? word->terms : "");
	whole.terms = buffer_text(&terms);
	TRY_ALLOC(!terms.failed);
	if (snprintf(event.name, sizeof(event.name), "%s/%s/%s", pmu->name, whole.terms, word->modifiers) >=
	    (int)sizeof(event.name))
		return error_new(ERROR_USAGE, "the event '%.40s...' is too long", word->text);
	/* The first term may be a generic event, a vendor's or a raw code, which sysfs does not list. */
	CLEANUP(free_pointer) char *first = strndup(whole.terms, strcspn(whole.terms, ","));
	struct perf_event_attr generic = { 0 };
	bool is_name = false;

	TRY_ALLOC(first);
	if (pmu->is_core && event_from_name(first, &generic) && generic.type != PERF_TYPE_SOFTWARE) {
		event.attr.type = generic.type;
		event.attr.config =
			generic.config |
			(reading->pmus->is_hybrid ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
		event.native_config = attr_of_term(pmu, "events", arm_event_name(&generic)).config;
		is_name = true;
	} else {
		TRY(apply_vendor_term(reading->pmus, pmu, first, &event, &is_name));
	}
	whole.terms += is_name ? strlen(first) : 0;
	return add(reading, &whole, pmu, &event);
}

static bool is_left_out(struct event_reading *reading, const struct pmu *pmu)
{
	if (!pmu->is_core || !reading->pmus->is_hybrid)
		return false;
	reading->met_cores = true;
	return reading->only_core && reading->only_core != pmu;
}

static struct error *add_numbered(struct event_reading *reading, const struct word *word,
				  struct event_spec *event)
{
	if (event->attr.type == PERF_TYPE_SOFTWARE || !reading->pmus->is_hybrid)
		return add(reading, word, NULL, event);
	vector_for_each(pmu, &reading->pmus->list)
		if (pmu->is_core && !is_left_out(reading, pmu))
			TRY(add_on_pmu(reading, word, pmu, true));
	return NULL;
}

static struct error *add_tracepoints(struct event_reading *reading, const struct word *word)
{
	CLEANUP(vector_cleanup) tracepoint_list found = { 0 };

	TRY(tracefs_find(word->head, &found));
	if (!found.count)
		return error_with_cure(error_new(ERROR_USAGE, "unknown event '%s'", word->head),
				       "this kernel has no such tracepoint; `sonde list tracepoint` shows "
				       "those that it has");
	vector_for_each(tracepoint, &found) {
		struct event_spec event = { .attr = { .type = PERF_TYPE_TRACEPOINT,
						      .config = tracepoint->id } };

		memcpy(event.tracepoint, tracepoint->name, sizeof(event.tracepoint));
		snprintf(event.name, sizeof(event.name), "%s%s%.*s", tracepoint->name,
			 word->modifiers[0] ? ":" : "", EVENT_NAME_RESERVE, word->modifiers);
		TRY(add(reading, word, NULL, &event));
	}
	return NULL;
}

/* `lack` says why vendors' names are unknown, or is NULL. */
static struct error *unknown(const struct event_reading *reading, const struct word *word,
			     const struct error *lack)
{
	CLEANUP(buffer_free) struct buffer hint = { 0 };
	struct error *error =
		error_new(ERROR_USAGE, "unknown %s '%s'", word->terms ? "PMU or event" : "event", word->head);

	event_append_nearest_name(&hint, word->head);
	if (hint.size)
		return error_with_cure(error, "did you mean %s?", buffer_text(&hint));
	if (!word->terms && lack)
		return error_with_cure(error, "`sonde list` shows this machine's events; %s, so %s",
				       lack->message, lack->cure);
	if (!word->terms)
		return error_with_cure(error,
				       "`sonde list` shows this machine's events; one from a CPU's manual is "
				       "written like cpu/event=0xd1,umask=0x20/");
	vector_for_each(pmu, &reading->pmus->list)
		buffer_printf(&hint, " %s", pmu->name);
	return error_with_cure(error, "this machine's PMUs are:%s", buffer_text(&hint));
}

/* In libpfm4's own syntax the modifiers are the library's too. */
static void take_pfm_modifiers(struct event_spec *event, const struct perf_event_attr *attr)
{
	event->takes_colon = true;
	event->attr.precise_ip |= attr->precise_ip;
	event->attr.exclusive |= attr->exclusive;
	event->attr.pinned |= attr->pinned;
	event->attr.freq = attr->freq;
	event->attr.sample_period = attr->sample_period;
	event->attr.exclude_host = attr->exclude_host;
	event->attr.exclude_guest = attr->exclude_guest;
	if (!attr->exclude_user && !attr->exclude_kernel)
		return;
	event->levels_given = true;
	event->attr.exclude_user = attr->exclude_user;
	event->attr.exclude_kernel = attr->exclude_kernel;
	event->attr.exclude_hv = attr->exclude_hv;
}

static struct error *add_from_vendor(struct event_reading *reading, const struct word *word, bool is_for_pfm)
{
	CLEANUP(vector_cleanup) vendor_attrs attrs = { 0 };
	struct error *error = vendor_event_encode(word->head, &attrs);

	if (error && (is_for_pfm || error->kind != ERROR_UNAVAILABLE))
		return error;
	if (!attrs.count) {
		struct error *lack = error;

		error = unknown(reading, word, lack);
		error_destroy(lack);
		return error;
	}
	vector_for_each(attr, &attrs) {
		const struct pmu *pmu = pmu_of_attr(reading->pmus, attr);
		struct event_spec event = { .attr.type = attr->type };

		if (pmu && is_left_out(reading, pmu))
			continue;
		if (pmu && (attrs.count > 1 || reading->pmus->is_hybrid))
			snprintf(event.name, sizeof(event.name), "%.32s/%.190s/%.16s", pmu->name, word->head,
				 word->modifiers);
		take_config(&event, attr);
		TRY(add(reading, word, pmu, &event));
		if (is_for_pfm)
			take_pfm_modifiers(vector_last(reading->events), attr);
	}
	return NULL;
}

/* The head is the name of a PMU, of an event that some PMU lists, or else of a vendor's event. */
static struct error *add_from_sysfs(struct event_reading *reading, const struct word *word)
{
	size_t before = reading->events->count;
	bool is_known = false;

	vector_for_each(pmu, &reading->pmus->list)
		if (word->terms && pmu_answers_to(pmu, word->head))
			TRY(add_on_pmu(reading, word, pmu, false));
	if (reading->events->count > before)
		return NULL;
	vector_for_each(pmu, &reading->pmus->list) {
		if (!pmu_has_event(pmu, word->head))
			continue;
		is_known = true;
		if (!is_left_out(reading, pmu))
			TRY(add_on_pmu(reading, word, pmu, true));
	}
	return is_known ? NULL : add_from_vendor(reading, word, false);
}

static void split_off_terms(struct word *word, char *from)
{
	char *open = strchr(from, '/'), *close = open ? strrchr(open + 1, '/') : NULL;

	if (!close)
		return;
	*open = *close = '\0';
	word->terms = open + 1;
	word->modifiers = close + 1 + (close[1] == ':');
}

/* Parses "mem:ADDRESS[/LENGTH][:ACCESS]". */
static struct error *add_breakpoint(struct event_reading *reading, struct word *word)
{
	struct event_spec event = { .attr.type = PERF_TYPE_BREAKPOINT };
	struct perf_event_attr *attr = &event.attr;
	char *at = word->head + strlen("mem:");
	bool is_sound = *at >= '0' && *at <= '9';

	errno = 0;
	attr->bp_addr = strtoull(at, &at, 0);
	if (at[0] == '/' && at[1] >= '0' && at[1] <= '9') {
		attr->bp_len = strtoull(at + 1, &at, 0);
		is_sound &= attr->bp_len >= HW_BREAKPOINT_LEN_1 && attr->bp_len <= HW_BREAKPOINT_LEN_8;
	}
	if (*at == ':' && strspn(at + 1, "rwx"))
		for (at++; *at && strchr("rwx", *at); at++)
			attr->bp_type |= *at == 'r'   ? HW_BREAKPOINT_R
					 : *at == 'w' ? HW_BREAKPOINT_W
						      : HW_BREAKPOINT_X;
	if (!attr->bp_type)
		attr->bp_type = HW_BREAKPOINT_RW;
	if (!attr->bp_len)
		attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (*at == ':')
		word->modifiers = at + 1;
	else
		split_off_terms(word, at);
	if (!is_sound || errno || (*at && *at != ':'))
		return error_with_cure(
			error_new(ERROR_USAGE, "bad breakpoint '%s'", word->text),
			"write mem:ADDRESS[/LENGTH][:ACCESS], with 1 to 8 bytes and w, rw or x");
	return add(reading, word, NULL, &event);
}

static bool find_numbered(const char *name, struct event_spec *event)
{
	uint64_t code;

	for (enum tool_event tool = TOOL_DURATION; tool < TOOL_END; tool++) {
		if (!strcmp(name, tool_event_name(tool))) {
			*event = (struct event_spec){ .attr.type = PERF_TYPE_SOFTWARE,
						      .tool = tool,
						      .unit = "ns" };
			return true;
		}
	}
	if (!event_terms_raw_code(name, &code))
		return event_from_name(name, &event->attr);
	event->attr.type = PERF_TYPE_RAW;
	event->attr.config = code;
	return true;
}

/* Returns whether what follows the first colon is a tracepoint's name, and no modifiers. */
static bool names_tracepoint(const struct event_reading *reading, char *head, char *colon)
{
	struct event_spec event = { 0 };

	*colon = '\0';

	bool is_event =
		colon == head || find_numbered(head, &event) || !colon[1 + strspn(colon + 1, "ukhpPGHISDWe")];

	vector_for_each(pmu, &reading->pmus->list)
		is_event |= pmu_has_event(pmu, head);
	*colon = ':';
	return !is_event;
}

struct error *event_word_parse(struct event_reading *reading, const char *text)
{
	struct word word = { text, .modifiers = "" };
	struct event_spec event = { 0 };

	snprintf(word.head, sizeof(word.head), "%s", text);
	if (reading->is_for_pfm || strstr(text, "::"))
		return add_from_vendor(reading, &word, true);
	if (text_starts_with(text, "mem:"))
		return add_breakpoint(reading, &word);
	split_off_terms(&word, word.head);
	if (strchr(word.head, '/'))
		return error_with_cure(error_new(ERROR_USAGE, "the terms of '%s' have no end", text),
				       "close them with a slash, as in cpu/event=0x3c/");

	char *colon = strchr(word.head, ':');
	bool is_tracepoint = colon && names_tracepoint(reading, word.head, colon);

	if (is_tracepoint)
		colon = strchr(colon + 1, ':');
	if (colon && !word.terms) {
		*colon = '\0';
		word.modifiers = colon + 1;
	}
	if (is_tracepoint)
		return add_tracepoints(reading, &word);
	return find_numbered(word.head, &event) ? add_numbered(reading, &word, &event)
						: add_from_sysfs(reading, &word);
}
