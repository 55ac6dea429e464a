/* Builtins are the code that V8 brings along, the interpreter among it. They never move. */
#include "base/search.h"
#include "base/text.h"
#include "runtime/v8/code.h"
#include "runtime/v8/survey.h"

enum {
	MAX_NAME_SIZE = 256
};

/* The start of the blob that has the address, or 0. */
static uint64_t blob_at(const struct v8_walk *v8, uint64_t address)
{
	struct v8_range original = v8->survey->builtins;

	if (v8_range_has(original, address))
		return original.start;
	return address - v8->thread->builtins < original.end - original.start ? v8->thread->builtins : 0;
}

bool v8_is_builtin(const struct v8_walk *v8, uint64_t address)
{
	return blob_at(v8, address);
}

/* The table has "LdaSmiWideHandler" for what V8's log calls "BytecodeHandler:LdaSmi.Wide". */
static enum v8_code_kind read_name(struct v8_walk *v8, uint32_t number, struct buffer *name)
{
	const struct v8_survey *survey = v8->survey;
	CLEANUP(buffer_free) struct buffer plain = { 0 };
	struct v8_builtin_name entry, last;

	memory_read(v8->memory, survey->builtin_names + number * sizeof(entry), &entry, sizeof(entry));
	memory_read(v8->memory, survey->builtin_names + (survey->builtin_count - 1) * sizeof(last), &last,
		    sizeof(last));
	memory_append_string(v8->memory, entry.name, MAX_NAME_SIZE, &plain);

	const char *scale = entry.operand_scale == 4 ? "ExtraWide" : entry.operand_scale == 2 ? "Wide" : "";
	size_t suffix = strlen(scale) + strlen("Handler");

	if (entry.kind == last.kind && plain.size > suffix) {
		plain.size -= suffix;

		/* One handler serves Star0 to Star15, and the log names it after the first. */
		const char *bytecode =
			strcmp(buffer_text(&plain), "ShortStar") ? buffer_text(&plain) : "Star0";

		buffer_printf(name, "BytecodeHandler:%s%s%s", bytecode, *scale ? "." : "", scale);
		return CODE_HANDLER;
	}
	buffer_printf(name, "Builtin:%s", buffer_text(&plain));
	return text_starts_with_any(buffer_text(&plain), "InterpreterEntryTrampoline", "InterpreterEnterAt",
				    "BaselineOrInterpreterEnterAt")
		       ? CODE_INTERPRETER
		       : CODE_BUILTIN;
}

const struct v8_code *v8_builtin_at(struct v8_walk *v8, uint64_t address)
{
	const struct v8_builtin *builtins = v8->survey->builtins_by_offset;
	uint64_t blob = blob_at(v8, address), offset = address - blob;
	size_t begun = search_boundary(i, 0, v8->survey->builtin_count, builtins[i].offset <= offset);

	if (!begun || offset - builtins[begun - 1].offset >= builtins[begun - 1].size)
		return NULL;

	const struct v8_builtin *builtin = &builtins[begun - 1];
	struct v8_key key = { FACT_BUILTIN, { blob, builtin->number } };
	const struct v8_code *known = v8_recall(v8, &key);
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (known)
		return known;

	struct v8_code code = { blob + builtin->offset, builtin->size,
				read_name(v8, builtin->number, &name) };

	return v8->memory->failed ? NULL : v8_keep_code(v8, &key, code, &name, (struct sonde_jit_code){ 0 });
}
