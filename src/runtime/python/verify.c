/*
 * Checks a layout against the process. CPython describes its own objects: a type has their size, and the
 * offsets of the members that Python code can read. A pointer that the loader has yet to relocate fails the
 * memory, so that the check is made again.
 */
#include "runtime/python/layout.h"

enum {
	/* Of PyTypeObject, from its ob_size. */
	TYPE_BASICSIZE = 16,
	TYPE_MEMBERS = 224,
	/* Of PyMemberDef. */
	MEMBER_OFFSET = 16,
	MEMBER_SIZE = 40,
	MAX_MEMBERS = 64,
	MAX_NAME_SIZE = 32
};

struct check {
	struct runtime_attachment *attachment;
	struct runtime_memory *memory;
	const struct python_layout *layout;
	const struct python_offsets *offsets;
};

static uint64_t relocated(const struct check *check, uint64_t pointer)
{
	check->memory->failed |= pointer < check->attachment->binary.base;
	return pointer;
}

/* A type's size is the same in the library's own definition as in a program's copy. */
static uint64_t size_of(const struct check *check, const char *type)
{
	uint64_t address = attach_symbol(check->attachment, type);

	return address ? memory_u64(check->memory, address + check->offsets->object.size + TYPE_BASICSIZE)
		       : 0;
}

static bool has_member(const struct check *check, const char *type, const char *name, uint32_t offset)
{
	struct runtime_memory *memory = check->memory;
	uint64_t address = attach_symbol(check->attachment, type);
	uint64_t member =
		relocated(check, memory_u64(memory, address + check->offsets->object.size + TYPE_MEMBERS));

	for (size_t i = 0; i < MAX_MEMBERS && !memory->failed; i++, member += MEMBER_SIZE) {
		char text[MAX_NAME_SIZE];

		/* Only the entry that ends the table has no offset. */
		if (!memory_u64(memory, member + MEMBER_OFFSET))
			break;
		memory_read(memory, relocated(check, memory_u64(memory, member)), text, strlen(name) + 1);
		if (!memcmp(text, name, strlen(name) + 1))
			return memory_u64(memory, member + MEMBER_OFFSET) == offset;
	}
	return false;
}

static bool matches_code(const struct check *check)
{
	const struct python_offsets *offsets = check->offsets;
	uint32_t minor = check->layout->minor;

	return has_member(check, "PyCode_Type", "co_filename", offsets->code.filename) &&
	       has_member(check, "PyCode_Type", minor < 11 ? "co_name" : "co_qualname", offsets->code.name) &&
	       has_member(check, "PyCode_Type", minor < 10 ? "co_lnotab" : "co_linetable",
			  offsets->code.linetable) &&
	       has_member(check, "PyCode_Type", "co_firstlineno", offsets->code.firstlineno) &&
	       (minor < 11 || size_of(check, "PyCode_Type") == offsets->code.code_adaptive);
}

/* Since 3.11 a frame object ends in room for an interpreter's frame, after members that vary from then on. */
static bool matches_frame(const struct check *check)
{
	const struct python_offsets *offsets = check->offsets;
	uint32_t minor = check->layout->minor;
	uint64_t size = size_of(check, "PyFrame_Type");

	if (minor < 11)
		return has_member(check, "PyFrame_Type", "f_back", offsets->frame.previous) &&
		       size == offsets->frame.localsplus + 8;
	return minor < 13 ? size == 48 + offsets->frame.localsplus : size > offsets->frame.localsplus;
}

/* The first thread state must point back to its interpreter. Threads come and go meanwhile. */
static bool matches_threads(const struct check *check)
{
	struct runtime_memory *memory = check->memory;
	uint64_t root = check->layout->runtime + check->offsets->runtime.interpreters_head;
	uint64_t interpreter = memory_u64(memory, root);
	uint64_t head = interpreter + check->offsets->interpreter.threads_head;
	uint64_t state = interpreter ? memory_u64(memory, head) : 0;
	uint64_t owner = state ? memory_u64(memory, state + PYTHON_STATE_INTERP) : 0;

	return !owner || owner == interpreter || !memory_is_unchanged(memory, root, 8) ||
	       !memory_is_unchanged(memory, head, 8);
}

const char *python_find_mismatch(struct runtime_attachment *attachment, const struct python_layout *layout)
{
	const struct python_offsets *offsets = &layout->offsets;
	const struct check check = { attachment, attachment->memory, layout, offsets };

	if (size_of(&check, "PyBytes_Type") != offsets->bytes.sval + 1)
		return "PyBytesObject";
	if (size_of(&check, "PyUnicode_Type") != offsets->unicode.compact_size + 8)
		return "PyUnicodeObject";
	if (!matches_code(&check))
		return "PyCodeObject";
	if (!matches_frame(&check))
		return "PyFrameObject";
	return matches_threads(&check) ? NULL : "_PyRuntime";
}
