/*
 * Events stay apart if they differ in their privilege levels, in whether they have stacks, or in their `name`
 * terms.
 */
#include "engine/hybrid.h"

#include "base/text.h"

/* An event's name, taken apart as PMU/TERMS/MODIFIERS. One without a core's PMU has only `terms`. */
struct spelling {
	const char *terms;
	int length;
	const char *modifiers; /* or NULL */
};

struct joiner {
	const struct metadata *metadata;
	struct arena *arena;
	MAP(const char *) pmus; /* their names, by type */
	MAP(uint32_t) repeats; /* by what is counted, and the PMU */
	MAP(struct event *) firsts; /* by what is counted, and how often its PMU had counted that before */
	struct buffer key;
};

bool hybrid_names_core(const char *name)
{
	return text_starts_with_any(name, "cpu_core", "cpu_atom", "cpu_lowpower", "armv7_", "armv8_",
				    "armv9_", "apple_");
}

static struct spelling spelling_of(const struct event *event)
{
	const char *open = strchr(event->name, '/'), *close = strrchr(event->name, '/');

	if (open == close || !hybrid_names_core(event->name))
		return (struct spelling){ event->name, (int)strlen(event->name) };
	return (struct spelling){ open + 1, (int)(close - open - 1), close + 1 + (close[1] == ':') };
}

static struct error *read_pmus(struct joiner *joiner)
{
	struct cursor section = metadata_feature(joiner->metadata, FEATURE_PMU_MAPPINGS);

	for (uint32_t count = cursor_u32(&section); count && section.left; count--) {
		uint32_t type = cursor_u32(&section);
		const char **name = map_put(&joiner->pmus, &type);

		TRY_ALLOC(name);
		*name = feature_string(&section);
	}
	return NULL;
}

/* Appends what tells the event's kind of core from the others. Returns false if it belongs to none. */
static bool append_core(struct joiner *joiner, const struct event *event)
{
	uint32_t type =
		attr_is_generic(&event->attr) ? event->attr.config >> PERF_PMU_TYPE_SHIFT : event->attr.type;
	const char *const *pmu = map_get(&joiner->pmus, &type);

	if (attr_is_generic(&event->attr) ? type != 0 : pmu && hybrid_names_core(*pmu))
		buffer_append(&joiner->key, &type, sizeof(type));
	else if (spelling_of(event).modifiers)
		buffer_append(&joiner->key, event->name, strcspn(event->name, "/"));
	else
		return false;
	return true;
}

/* Each kind of core has its own codes, so only a generic event is known by its number. */
static void append_subject(struct buffer *key, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct spelling spelling = spelling_of(event);

	buffer_printf(key, "%d%d%d%d ", attr->exclude_user, attr->exclude_kernel, attr->exclude_host,
		      event_has_stacks(event));
	if (attr_is_generic(attr) && spelling.modifiers)
		buffer_printf(key, "%u/%u", attr->type, (uint32_t)attr->config);
	else
		buffer_append(key, spelling.terms, spelling.length);
	buffer_char(key, '\0');
}

static struct error *drop_pmu(struct joiner *joiner, struct event *event)
{
	struct spelling spelling = spelling_of(event);

	if (attr_is_generic(&event->attr))
		event->attr.config = (uint32_t)event->attr.config;
	if (!spelling.modifiers)
		return NULL;

	bool is_word = strcspn(spelling.terms, ",=") > (size_t)spelling.length;
	const char *name = arena_printf(joiner->arena, "%s%.*s%s%s", is_word ? "" : "cpu/", spelling.length,
					spelling.terms,
					!is_word	      ? "/"
					: *spelling.modifiers ? ":"
							      : "",
					spelling.modifiers);

	TRY_ALLOC(name);
	event_set_name(event, name);
	return NULL;
}

/*
 * An event that was asked for twice stays two: the first of each kind of core go together, then the second.
 */
static struct error *merge_event(struct joiner *joiner, struct event *event)
{
	struct buffer *key = &joiner->key;

	key->size = 0;
	append_subject(key, event);

	size_t subject_size = key->size;

	if (!append_core(joiner, event))
		return NULL;

	uint32_t *repeats = key->failed ? NULL : map_put_bytes(&joiner->repeats, key->bytes, key->size);

	TRY_ALLOC(repeats);
	key->size = subject_size;
	buffer_append(key, repeats, sizeof(*repeats));
	++*repeats;

	struct event **first = key->failed ? NULL : map_put_bytes(&joiner->firsts, key->bytes, key->size);

	TRY_ALLOC(first);
	if (!*first) {
		*first = event;
		return NULL;
	}
	event->merged_into = *first;
	event->next_merged = (*first)->next_merged;
	(*first)->next_merged = event;
	return drop_pmu(joiner, *first);
}

static void joiner_free(struct joiner *joiner)
{
	map_free(&joiner->pmus);
	map_free(&joiner->repeats);
	map_free(&joiner->firsts);
	buffer_free(&joiner->key);
}

struct error *hybrid_merge_events(const struct metadata *metadata, struct arena *arena)
{
	CLEANUP(joiner_free) struct joiner joiner = { metadata, arena };

	if (metadata->events.count < 2)
		return NULL;
	TRY(read_pmus(&joiner));
	vector_for_each(event, &metadata->events)
		TRY(merge_event(&joiner, *event));
	return NULL;
}
