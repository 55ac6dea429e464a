#include "timeline/jit/compilers.h"

#include "base/text.h"

static const struct jit_compiler_traits traits[JIT_COMPILER_COUNT] = {
	[JIT_HOTSPOT] = { "HotSpot", NULL, "-XX:+PreserveFramePointer" },
	[JIT_NODE] = { "Node.js", "--perf-prof --perf-basic-prof --interpreted-frames-native-stack" },
	[JIT_DOTNET] = { ".NET", "DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2" },
	[JIT_ERLANG] = { "Erlang", "ERL_FLAGS='+JPperf true'", "ERL_FLAGS='+JPperf fp'" },
	[JIT_JULIA] = { "Julia", "ENABLE_JITPROFILING=1" },
	[JIT_PHP] = { "PHP", "-d opcache.jit_debug=0x10" },
	[JIT_RUBY] = { "Ruby", "--yjit-perf (from Ruby 3.3 on)" },
	[JIT_MONO] = { "Mono", "--jitmap", "MONO_DEBUG=disable_omit_fp", true, true },
};

const struct jit_compiler_traits *jit_compiler_traits(enum jit_compiler compiler)
{
	return &traits[compiler];
}

/* "node", "nodejs", "node20" or "node-20". */
static bool is_node(const char *name)
{
	if (!text_starts_with(name, "node"))
		return false;
	name += strlen("node");
	return !strcmp(name, "js") || !name[strspn(name, "-.0123456789")];
}

enum jit_compiler jit_compiler_in_binary(const char *path)
{
	/* A name may go on with a version. */
	static const struct {
		const char *start;
		enum jit_compiler compiler;
	} binaries[] = {
		{ "libjvm.so", JIT_HOTSPOT }, { "libnode.so", JIT_NODE }, { "libcoreclr.so", JIT_DOTNET },
		{ "beam.smp", JIT_ERLANG },   { "beam.jit", JIT_ERLANG }, { "libjulia-internal", JIT_JULIA },
		{ "opcache.so", JIT_PHP },    { "libruby", JIT_RUBY },	  { "mono-sgen", JIT_MONO },
	};
	const char *name = path_last_part(path);

	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
		if (text_starts_with(name, binaries[i].start))
			return binaries[i].compiler;
	return is_node(name) ? JIT_NODE : JIT_UNKNOWN;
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

enum jit_compiler jit_compiler_of(const struct timeline *timeline, const struct object *object)
{
	enum jit_compiler found = JIT_UNKNOWN;
	const struct space *space;

	for (size_t i = 0; (space = timeline_space_at(timeline, i)) && !holds(space, object);)
		i++;
	for (; space && !found; space = space->parent)
		vector_for_each(mapping, &space->listed)
			if (!found && (*mapping)->object)
				found = jit_compiler_in_binary((*mapping)->object->path);
	return found;
}
