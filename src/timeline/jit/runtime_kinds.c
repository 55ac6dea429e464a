#include "timeline/jit/runtime_kinds.h"

#include <ctype.h>

#include "base/text.h"

#define FLAGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct runtime_traits traits[RUNTIME_COUNT] = {
	[RUNTIME_HOTSPOT] = { "HotSpot", RUNTIME_DUMP, NULL, FLAGS("libsonde-jvmti") },
	[RUNTIME_NODE] = { "Node.js", RUNTIME_BOTH,
			   "--perf-prof --perf-basic-prof --interpreted-frames-native-stack",
			   FLAGS("--perf-prof", "--perf_prof"),
			   FLAGS("--perf-basic-prof", "--perf_basic_prof") },
	[RUNTIME_CPYTHON] = { "CPython", RUNTIME_MAP, "-X perf", NULL, FLAGS("-Xperf", "-X perf") },
	[RUNTIME_DOTNET] = { ".NET", RUNTIME_BOTH, "DOTNET_PerfMapEnabled=1" },
	[RUNTIME_ERLANG] = { "Erlang", RUNTIME_BOTH, "+JPperf true", FLAGS("+JPperf"), FLAGS("+JPperf") },
	[RUNTIME_JULIA] = { "Julia", RUNTIME_DUMP, "ENABLE_JITPROFILING=1" },
};

const struct runtime_traits *runtime_traits(enum runtime_kind kind)
{
	return &traits[kind];
}

/* "python", "python3.13t" or "libpython3.12.so.1.0", but not "python-config" or the stub "libpython3.so". */
static bool recognise_cpython(const char *name, struct runtime_sighting *sighting)
{
	bool is_library = text_starts_with(name, "lib");
	const char *version = name + (is_library ? strlen("lib") : 0);
	char *end;

	if (!text_starts_with(version, "python"))
		return false;
	version += strlen("python");
	*sighting = (struct runtime_sighting){ RUNTIME_CPYTHON };
	if (!isdigit((unsigned char)*version))
		return !*version;

	unsigned major = strtoul(version, &end, 10);

	if (*end != '.' || !isdigit((unsigned char)end[1]))
		return !*end;
	sighting->major = major;
	sighting->minor = strtoul(end + 1, NULL, 10);
	return true;
}

/* "node", "nodejs", "node20" or "node-20". */
static bool is_node(const char *name)
{
	if (!text_starts_with(name, "node"))
		return false;
	name += strlen("node");
	return !strcmp(name, "js") || !name[strspn(name, "-.0123456789")];
}

bool runtime_recognise(const char *path, struct runtime_sighting *sighting)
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

	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++) {
		*sighting = (struct runtime_sighting){ binaries[i].kind };
		if (text_starts_with(name, binaries[i].start))
			return true;
	}
	*sighting = (struct runtime_sighting){ RUNTIME_NODE };
	return is_node(name) || recognise_cpython(name, sighting);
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
