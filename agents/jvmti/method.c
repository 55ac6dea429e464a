#include "method.h"

#include <jvmticmlr.h>

#include "runtime/hotspot/names.h"

#define ITEMS(type, bytes) ((type *)(bytes).start)
#define COUNT(type, bytes) ((bytes).size / sizeof(type))

/* What the JVM does not tell is NULL. */
struct method {
	jmethodID id;
	char *name, *file;
	jvmtiLineNumberEntry *lines;
	jint line_count;
};

/* Numbered as the calls are, with 0 for the compiled method itself. As a link, 0 means none. */
struct call_link {
	uint32_t first_callee, next_of_caller;
};

static void give_back(jvmtiEnv *jvmti, void *memory)
{
	if (memory)
		(*jvmti)->Deallocate(jvmti, memory);
}

static void ask_about(jvmtiEnv *jvmti, struct method *method)
{
	char *class_descriptor = NULL, *name = NULL, *descriptor = NULL, *file = NULL;
	jclass class;

	if ((*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &class) ||
	    (*jvmti)->GetClassSignature(jvmti, class, &class_descriptor, NULL))
		return;
	if (!(*jvmti)->GetMethodName(jvmti, method->id, &name, &descriptor, NULL))
		method->name = java_method_name(class_descriptor, name, descriptor);
	if (!(*jvmti)->GetSourceFileName(jvmti, class, &file))
		method->file = java_source_path(class_descriptor, file);
	if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &method->line_count, &method->lines))
		method->line_count = 0;
	give_back(jvmti, class_descriptor);
	give_back(jvmti, name);
	give_back(jvmti, descriptor);
	give_back(jvmti, file);
}

static struct method find_method(struct compilation *compilation, jmethodID id)
{
	for (size_t i = COUNT(struct method, compilation->methods); i--;)
		if (ITEMS(struct method, compilation->methods)[i].id == id)
			return ITEMS(struct method, compilation->methods)[i];

	struct method *method = id ? (void *)bytes_extend(&compilation->methods, sizeof(*method)) : NULL;

	if (!method)
		return (struct method){ 0 };
	*method = (struct method){ id };
	ask_about(compilation->jvmti, method);
	return *method;
}

/* The table is in no order. A negative index stands for the method's entry. */
static uint32_t line_at(const struct method *method, jlocation index)
{
	const jvmtiLineNumberEntry *best = NULL;

	for (jint i = 0; i < method->line_count; i++) {
		const jvmtiLineNumberEntry *entry = &method->lines[i];

		if (entry->start_location <= (index < 0 ? 0 : index) &&
		    (!best || entry->start_location > best->start_location))
			best = entry;
	}
	return best && method->file ? best->line_number : 0;
}

/* The number of the call of `name` from `site`, which is added if it is new. */
static uint32_t find_call(struct compilation *compilation, struct sonde_jit_line site, const char *name)
{
	struct call_link *links = ITEMS(struct call_link, compilation->links);
	struct sonde_jit_inlined_call call = { name ? name : "[unknown]", site.file, site.line, site.call };

	for (uint32_t number = links[site.call].first_callee; number; number = links[number].next_of_caller) {
		const struct sonde_jit_inlined_call *known =
			&ITEMS(struct sonde_jit_inlined_call, compilation->calls)[number - 1];

		if (known->name == call.name && known->line == call.line)
			return number;
	}

	struct call_link link = { .next_of_caller = links[site.call].first_callee };
	uint32_t number = COUNT(struct call_link, compilation->links);

	put_bytes(&compilation->calls, &call, sizeof(call));
	put_bytes(&compilation->links, &link, sizeof(link));
	if (compilation->calls.failed || compilation->links.failed)
		return 0;
	ITEMS(struct call_link, compilation->links)[site.call].first_callee = number;
	return number;
}

/* The innermost frame is the first. */
static struct sonde_jit_line source_of(struct compilation *compilation, const PCStackInfo *stack)
{
	struct sonde_jit_line source = { 0 };

	for (jint i = stack->numstackframes - 1; i >= 0; i--) {
		struct method method = find_method(compilation, stack->methods[i]);

		if (i < stack->numstackframes - 1)
			source.call = find_call(compilation, source, method.name);
		source.file = method.file;
		source.line = line_at(&method, stack->bcis[i]);
	}
	return source;
}

/*
 * HotSpot labels the end of a run of code, not its start: that of a call is its return address. So `source`
 * goes to the code from `*start` up to `end`.
 */
static void add_run(struct compilation *compilation, uint32_t *start, uint64_t end,
		    struct sonde_jit_line source)
{
	size_t count = COUNT(struct sonde_jit_line, compilation->lines);
	const struct sonde_jit_line *last =
		count ? &ITEMS(struct sonde_jit_line, compilation->lines)[count - 1] : NULL;

	if (end <= *start || end > UINT32_MAX)
		return;
	source.offset = *start;
	*start = end;
	if (!last || last->line != source.line || last->call != source.call)
		put_bytes(&compilation->lines, &source, sizeof(source));
}

static const jvmtiCompiledMethodLoadInlineRecord *
find_stacks(const jvmtiCompiledMethodLoadRecordHeader *record)
{
	while (record && (record->kind != JVMTI_CMLR_INLINE_INFO ||
			  record->majorinfoversion != JVMTI_CMLR_MAJOR_VERSION_1))
		record = record->next;
	return (const void *)record;
}

void compilation_describe(struct compilation *compilation, jmethodID id, const void *compile_info,
			  struct sonde_jit_code *code)
{
	const jvmtiCompiledMethodLoadInlineRecord *stacks = find_stacks(compile_info);
	struct method method = find_method(compilation, id);
	uint32_t start = 0;

	code->name = method.name;
	put_zeros(&compilation->links, sizeof(struct call_link));
	if (compilation->links.failed)
		return;
	for (jint i = 0; stacks && i < stacks->numpcs; i++)
		add_run(compilation, &start, (uintptr_t)stacks->pcinfo[i].pc - code->address,
			source_of(compilation, &stacks->pcinfo[i]));
	if (!start)
		return;
	add_run(compilation, &start, code->code_size, (struct sonde_jit_line){ .file = method.file });
	if (compilation->lines.failed || compilation->calls.failed || compilation->links.failed)
		return;
	code->lines = ITEMS(struct sonde_jit_line, compilation->lines);
	code->line_count = COUNT(struct sonde_jit_line, compilation->lines);
	code->calls = ITEMS(struct sonde_jit_inlined_call, compilation->calls);
	code->call_count = COUNT(struct sonde_jit_inlined_call, compilation->calls);
}

void compilation_free(struct compilation *compilation)
{
	for (size_t i = 0; i < COUNT(struct method, compilation->methods); i++) {
		struct method *method = &ITEMS(struct method, compilation->methods)[i];

		free(method->name);
		free(method->file);
		give_back(compilation->jvmti, method->lines);
	}
	bytes_free(&compilation->methods);
	bytes_free(&compilation->lines);
	bytes_free(&compilation->calls);
	bytes_free(&compilation->links);
}
