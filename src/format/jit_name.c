#include "format/jit_name.h"

#include <ctype.h>

#include "base/text.h"

/* A name from V8 is KIND:MARK followed by the function. */
struct v8_name {
	const char *kind; /* as it is shown */
	const char *tier; /* or NULL */
	const char *rest;
};

static bool read_v8_name(const char *name, struct v8_name *v8)
{
	/* Before Node 20 the kind of a function depends on what caused its compilation. */
	static const char *const kinds[][2] = { { "JS:", "JS:" },	  { "LazyCompile:", "JS:" },
						{ "Function:", "JS:" },	  { "InterpretedFunction:", "JS:" },
						{ "Script:", "Script:" }, { "Eval:", "Eval:" } };
	static const char *const marks[][2] = { { "~", "interpreted" }, { "^", "baseline" },
						{ "+", "maglev" },	{ "*", "optimized" },
						{ "o+", "maglev-osr" }, { "o*", "optimized-osr" } };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!text_starts_with(name, kinds[i][0]))
			continue;
		*v8 = (struct v8_name){ kinds[i][1], NULL, name + strlen(kinds[i][0]) };
		for (size_t j = 0; j < ARRAY_SIZE(marks) && !v8->tier; j++) {
			if (text_starts_with(v8->rest, marks[j][0])) {
				v8->tier = marks[j][1];
				v8->rest += strlen(marks[j][0]);
				v8->rest += *v8->rest == '\''; /* specialised to its context */
			}
		}
		return true;
	}
	return false;
}

static const char *skip_digits_back(const char *start, const char *end)
{
	while (end > start && isdigit((unsigned char)end[-1]))
		end--;
	return end;
}

static bool is_dotnet_tier(const char *tier)
{
	return text_starts_with_any(tier, "Tier", "QuickJitted", "MinOpt", "Optimized", "Instrumented",
				    "PreJIT", "ReadyToRun");
}

/* Where a name that ends in its tier stops being the function's; NULL for other names. */
static const char *find_suffix(const char *name)
{
	const char *end = name + strlen(name), *bracket = strrchr(name, '['),
		   *number = skip_digits_back(name, end);

	if (bracket && bracket > name && bracket[-1] == ')' && end[-1] == ']' && is_dotnet_tier(bracket + 1))
		return bracket;
	if (text_ends_with(name, "-CodeInfoPrologue"))
		return strrchr(name, '-');
	if (text_starts_with(name, "JS:") &&
	    (text_ends_with(name, "-liftoff") || text_ends_with(name, "-turbofan")))
		return strrchr(name, '-');
	if (text_starts_with_any(name, "julia_", "japi1_", "japi3_", "jfptr_") && number < end &&
	    number[-1] == '_' && number > name + strlen("julia_"))
		return number - 1;
	return NULL;
}

bool jit_name_split(const char *name, struct arena *arena, const char **function, const char **tier)
{
	const char *suffix = find_suffix(name);
	struct v8_name v8;

	*function = name;
	*tier = NULL;
	if (read_v8_name(name, &v8) && v8.tier) {
		size_t kind_size = strlen(v8.kind), rest_size = strlen(v8.rest) + 1;
		char *joined = arena_alloc(arena, kind_size + rest_size);

		if (!joined)
			return false;
		memcpy(mempcpy(joined, v8.kind, kind_size), v8.rest, rest_size);
		*function = joined;
		*tier = v8.tier;
	} else if (suffix) {
		*function = arena_copy(arena, name, suffix - name);
		*tier = arena_copy(arena, suffix + 1, strcspn(suffix + 1, "]"));
		return *function && *tier;
	}
	return true;
}

bool jit_name_has_bytecode_lines(const char *name)
{
	struct v8_name v8;

	return read_v8_name(name, &v8) && v8.tier &&
	       (!strcmp(v8.tier, "interpreted") || !strcmp(v8.tier, "baseline"));
}

/* The colon of a text that ends in ":NUMBER"; otherwise NULL. */
static const char *cut_number(const char *start, const char *end)
{
	const char *number = skip_digits_back(start, end);

	return number > start && number < end && number[-1] == ':' ? number - 1 : NULL;
}

const char *jit_name_script(const char *name, size_t *length)
{
	struct v8_name v8;

	if (!read_v8_name(name, &v8))
		return NULL;

	/*
	 * "NAME SCRIPT:LINE:COLUMN", and before Node 20 without the column. Name and script may hold spaces,
	 * as in "get size", but a script's start shows.
	 */
	const char *end = cut_number(v8.rest, v8.rest + strlen(v8.rest)), *start = NULL;

	if (!end)
		return NULL;
	end = cut_number(v8.rest, end) ?: end;
	for (const char *space = v8.rest; (space = memchr(space, ' ', end - space)); space++) {
		start = space + 1;
		if (*start == '/' || text_starts_with(start, "file:"))
			break;
	}
	*length = start ? (size_t)(end - start) : 0;
	return start;
}

enum jit_frame_role jit_name_frame_role(const char *name)
{
	if (strstr(name, "erts_beamasm:normal_exit/0"))
		return JIT_FRAME_ROOT;
	if (!strcmp(name, "Interpreter"))
		return JIT_FRAME_INTERPRETER;
	if (!strcmp(name, "InlineCacheBuffer"))
		return JIT_FRAME_STUB_ROOM;
	return text_ends_with(name, "OSR]") && find_suffix(name) ? JIT_FRAME_CONTINUATION : JIT_FRAME_PLAIN;
}
