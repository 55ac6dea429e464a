#include "timeline/jit/runtime_kinds.h"

#include "base/text.h"

#define FLAGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct runtime_traits traits[RUNTIME_COUNT] = {
	[RUNTIME_HOTSPOT] = { "HotSpot", RUNTIME_DUMP, NULL, FLAGS("libsonde-jvmti") },
	[RUNTIME_NODE] = { "Node.js", RUNTIME_BOTH,
			   "--perf-prof --perf-basic-prof --interpreted-frames-native-stack",
			   FLAGS("--perf-prof", "--perf_prof"),
			   FLAGS("--perf-basic-prof", "--perf_basic_prof") },
	[RUNTIME_DOTNET] = { ".NET", RUNTIME_BOTH, "DOTNET_PerfMapEnabled=1" },
	[RUNTIME_ERLANG] = { "Erlang", RUNTIME_BOTH, "+JPperf true", FLAGS("+JPperf"), FLAGS("+JPperf") },
	[RUNTIME_JULIA] = { "Julia", RUNTIME_DUMP, "ENABLE_JITPROFILING=1" },
};

const struct runtime_traits *runtime_traits(enum runtime_kind kind)
{
	return &traits[kind];
}

/* "node", "nodejs", "node20" or "node-20". */
static bool is_node(const char *name)
{
	if (!text_starts_with(name, "node"))
		return false;
	name += strlen("node");
	return !strcmp(name, "js") || !name[strspn(name, "-.0123456789")];
}

enum runtime_kind runtime_recognise(const char *path)
{
	static const struct {
		const char *start;
		enum runtime_kind kind;
	} binaries[] = {
		{ "libjvm.so", RUNTIME_HOTSPOT },    { "libnode.so", RUNTIME_NODE },
		{ "libcoreclr.so", RUNTIME_DOTNET }, { "beam.smp", RUNTIME_ERLANG },
		{ "beam.jit", RUNTIME_ERLANG },	     { "libjulia-internal", RUNTIME_JULIA },
	};
	const char *name = path_last_part(path);

	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
		if (text_starts_with(name, binaries[i].start))
			return binaries[i].kind;
	return is_node(name) ? RUNTIME_NODE : RUNTIME_COUNT;
}

static bool starts_with_words(const char *text, size_t size, const char *words)
{
	for (; *words; words++, text++, size--)
		if (!size || (*text ? *text : ' ') != *words)
			return false;
	return true;
}

static bool has_any(const char *const *flags, const char *text, size_t size)
{
	for (; flags && *flags; flags++)
		for (size_t at = 0; at < size; at++)
			if (starts_with_words(text + at, size - at, *flags))
				return true;
	return false;
}

unsigned runtime_files_asked_for(enum runtime_kind kind, const char *text, size_t size)
{
	return (has_any(traits[kind].dump_flags, text, size) ? RUNTIME_DUMP : 0) |
	       (has_any(traits[kind].map_flags, text, size) ? RUNTIME_MAP : 0);
}
