/*
 * The offsets of each version. Up to 3.12 they are tables; none of them lies behind a pthread type, so they
 * hold for x86-64 and aarch64, and for glibc and musl. Later versions publish most of theirs.
 */
#include "runtime/python/layout.h"

enum {
	FIRST_PUBLISHING_MINOR = 13,
	MAX_OFFSET = 1 << 20
};

#define OBJECTS(ascii, compact)                                \
	.gil.cond = 32, .object = { 8, 16 }, .bytes.sval = 32, \
	.unicode = { .length = 16, .state = 32, .kind_bit = 2, ascii, compact }

static const struct python_offsets tables[FIRST_PUBLISHING_MINOR - PYTHON_OLDEST_MINOR] = {
	{
		/* 3.9 */
		.runtime = { .interpreters_head = 32, .gil = 352 },
		.interpreter.threads_head = 8,
		.state = { .frame = 24, .thread_id = 176, .id = 256, .gilstate_counter = 160 },
		.frame = { .previous = 24,
			   .code = 32,
			   .instruction = 104,
			   .localsplus = 360,
			   .generator = 96,
			   .saved_stack = 72 },
		.code = { .filename = 104, .name = 112, .linetable = 120, .firstlineno = 40 },
		OBJECTS(48, 72),
	},
	{
		/* 3.10 */
		.runtime = { .interpreters_head = 32, .gil = 352 },
		.interpreter.threads_head = 8,
		.state = { .frame = 24, .cframe = 48, .thread_id = 176, .id = 256, .gilstate_counter = 160 },
		.cframe.previous = 8,
		.frame = { .previous = 24,
			   .code = 32,
			   .instruction = 96,
			   .localsplus = 352,
			   .generator = 88,
			   .saved_stack = 80,
			   .state = 108 },
		.code = { .filename = 104, .name = 112, .linetable = 120, .firstlineno = 40 },
		OBJECTS(48, 72),
	},
	{
		/* 3.11 */
		.runtime = { .interpreters_head = 40, .gil = 360 },
		.interpreter.threads_head = 16,
		.state = { .cframe = 56,
			   .thread_id = 152,
			   .id = 240,
			   .gilstate_counter = 136,
			   .datastack_chunk = 296,
			   .datastack_top = 304 },
		.cframe = { .current_frame = 8, .previous = 16 },
		.frame = { .previous = 48,
			   .code = 32,
			   .instruction = 56,
			   .localsplus = 72,
			   .owner = 69,
			   .is_entry = 68 },
		.code = { .filename = 112,
			  .name = 128,
			  .linetable = 136,
			  .firstlineno = 72,
			  .firsttraceable = 168,
			  .code_adaptive = 184 },
		OBJECTS(48, 72),
	},
	{
		/* 3.12 */
		.runtime.interpreters_head = 40,
		.interpreter = { .threads_head = 72, .gil = 384 },
		.state = { .cframe = 56,
			   .thread_id = 136,
			   .id = 224,
			   .gilstate_counter = 120,
			   .datastack_chunk = 232,
			   .datastack_top = 240 },
		.cframe = { .current_frame = 0, .previous = 8 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .localsplus = 72, .owner = 70 },
		.code = { .filename = 112,
			  .name = 128,
			  .linetable = 136,
			  .firstlineno = 68,
			  .firsttraceable = 176,
			  .code_adaptive = 192 },
		OBJECTS(40, 56),
	},
};

/* For 3.13, 3.14 and 3.15, which word of _Py_DebugOffsets has an offset; or 0. */
static const struct {
	uint16_t member;
	uint8_t words[PYTHON_NEWEST_MINOR - FIRST_PUBLISHING_MINOR + 1];
} published[] = {
#define PUBLISHED(member, ...)                           \
	{                                                \
		offsetof(struct python_offsets, member), \
		{                                        \
			__VA_ARGS__                      \
		}                                        \
	}
	PUBLISHED(runtime.interpreters_head, 5, 5, 5),
	PUBLISHED(interpreter.next, 8, 8, 8),
	PUBLISHED(interpreter.threads_head, 9, 9, 9),
	PUBLISHED(interpreter.gil, 14, 15, 15),
	PUBLISHED(state.frame, 23, 26, 26),
	PUBLISHED(state.thread_id, 24, 27, 30),
	PUBLISHED(state.datastack_chunk, 26, 29, 32),
	PUBLISHED(frame.previous, 29, 32, 40),
	PUBLISHED(frame.code, 30, 33, 41),
	PUBLISHED(frame.instruction, 31, 34, 42),
	PUBLISHED(frame.localsplus, 32, 35, 43),
	PUBLISHED(frame.owner, 33, 36, 44),
	PUBLISHED(frame.tlbc_index, 0, 38, 46),
	PUBLISHED(code.filename, 35, 40, 48),
	PUBLISHED(code.name, 37, 42, 50),
	PUBLISHED(code.linetable, 38, 43, 51),
	PUBLISHED(code.firstlineno, 39, 44, 52),
	PUBLISHED(code.code_adaptive, 43, 48, 56),
	PUBLISHED(code.tlbc, 0, 49, 57),
	PUBLISHED(object.type, 45, 51, 59),
#undef PUBLISHED
};

/*
 * The rest follows from its neighbours. The offsets of strings are published too, but late in the struct,
 * where releases insert members.
 */
static void derive_offsets(struct python_layout *layout)
{
	struct python_offsets *offsets = &layout->offsets;
	uint32_t header = offsets->object.type + 8;

	offsets->gil.cond = layout->is_free_threaded ? 40 : 32;
	offsets->state.id = offsets->state.datastack_chunk - 8;
	offsets->state.datastack_top = offsets->state.datastack_chunk + 8;
	if (layout->minor >= 14)
		offsets->state.current_executor =
			offsets->state.datastack_chunk + (layout->minor == 14 ? 40 : 48);
	offsets->state.gilstate_counter = offsets->state.thread_id - 16;
	offsets->code.firsttraceable = (offsets->code.tlbc ?: offsets->code.code_adaptive) - 16;
	offsets->object.size = offsets->unicode.length = header;
	offsets->bytes.sval = offsets->unicode.state = header + 16;
	offsets->unicode.kind_bit = layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
	offsets->unicode.ascii_size = header + 24;
	offsets->unicode.compact_size = header + 40;
}

bool python_find_offsets(struct runtime_memory *memory, struct python_layout *layout)
{
	if (layout->minor < FIRST_PUBLISHING_MINOR) {
		layout->offsets = tables[layout->minor - PYTHON_OLDEST_MINOR];
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(published); i++) {
		uint64_t word = published[i].words[layout->minor - FIRST_PUBLISHING_MINOR];
		uint64_t value = word ? memory_u64(memory, layout->runtime + 8 * word) : 0;
		uint32_t offset = value;

		if (value > MAX_OFFSET)
			return false;
		memcpy((char *)&layout->offsets + published[i].member, &offset, sizeof(offset));
	}
	derive_offsets(layout);

	const struct python_offsets *offsets = &layout->offsets;

	return offsets->state.frame && offsets->state.thread_id > PYTHON_STATE_INTERP + 16 &&
	       offsets->state.thread_id < offsets->state.id && offsets->state.id <= PYTHON_MAX_STATE_SIZE - 8;
}
