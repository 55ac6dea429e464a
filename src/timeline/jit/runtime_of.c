#include "timeline/jit/runtime_of.h"

#include "base/text.h"

/* Those that only their user can switch on. A binary's name may go on with a version. */
static const struct {
	const char *binary;
	struct code_runtime runtime;
} others[] = {
	{ "opcache.so", { "PHP", RUNTIME_COUNT, "-d opcache.jit_debug=0x10" } },
	{ "mono-sgen", { "Mono", RUNTIME_COUNT, "--jitmap", "MONO_DEBUG=disable_omit_fp", true } },
	{ "libruby", { "Ruby", RUNTIME_COUNT, "--yjit-perf (from Ruby 3.3 on)" } },
};

static bool recognise(const char *path, struct code_runtime *runtime)
{
	enum runtime_kind kind = runtime_recognise(path);

	if (kind != RUNTIME_COUNT) {
		const struct runtime_traits *traits = runtime_traits(kind);

		*runtime =
			(struct code_runtime){ traits->name, kind, traits->by_hand,
					       kind == RUNTIME_HOTSPOT ? "-XX:+PreserveFramePointer" : NULL };
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (text_starts_with(path_last_part(path), others[i].binary)) {
			*runtime = others[i].runtime;
			return true;
		}
	return false;
}

static bool holds(const struct space *space, const struct object *object)
{
	vector_for_each(mapping, &space->listed)
		if ((*mapping)->object == object)
			return true;
	vector_for_each(function, &space->jit.functions)
		if ((*function)->object == object)
			return true;
	return false;
}

struct code_runtime runtime_of(const struct timeline *timeline, const struct object *object)
{
	struct code_runtime runtime = { .kind = RUNTIME_COUNT };
	const struct space *space;

	for (size_t i = 0; (space = timeline_space_at(timeline, i)) && !holds(space, object);)
		i++;
	for (; space; space = space->parent)
		vector_for_each(mapping, &space->listed)
			if ((*mapping)->object && recognise((*mapping)->object->path, &runtime))
				return runtime;
	return runtime;
}
