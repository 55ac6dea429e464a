/* Finds the version of a CPython, and with that its layout. */
#include <stdio.h>

#include "runtime/python/layout.h"

enum {
	LEVEL_CANDIDATE = 0xc, /* in PY_VERSION_HEX; from here on a version's ABI is frozen */
	LEVEL_FINAL = 0xf,
	DEBUG_OFFSETS_FREE_THREADED = 16
};

static const char debug_cookie[8] = { 'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y' };

/* Py_Version is new in 3.11. An older version shows in the newest function that it exports. */
static const struct {
	const char *symbol;
	uint32_t version;
} first_exports[] = {
	{ "PyType_GetQualName", 0x030b00a0 },
	{ "PyIter_Send", 0x030a00f0 },
	{ "PyFrame_GetBack", 0x030900f0 },
	{ "Py_RunMain", 0x030800f0 },
	{ "PyContext_New", 0x030700f0 },
	{ "PyOS_FSPath", 0x030600f0 },
	{ "PyCapsule_New", 0 },
};

/* Returns PY_VERSION_HEX, or 0 for something older than 3.6 but 2.7. */
static uint32_t find_version(struct runtime_attachment *attachment)
{
	uint64_t address = attach_symbol(attachment, "Py_Version");

	if (address)
		return memory_u32(attachment->memory, address);
	for (size_t i = 0; i < ARRAY_SIZE(first_exports); i++)
		if (attach_symbol(attachment, first_exports[i].symbol))
			return first_exports[i].version
				       ?: (attach_symbol(attachment, "PyString_Type") ? 0x020700f0 : 0);
	return 0;
}

/*
 * Whether the loader has mapped and relocated the binary, and made the program's copies of its variables. The
 * name of a type follows the object's header, which has one of two sizes.
 */
static bool is_loaded(struct runtime_attachment *attachment, uint64_t code_type)
{
	struct runtime_memory *memory = attachment->memory;
	bool is_named = false;

	if (!code_type || memory->failed)
		return false;
	for (uint64_t offset = 24; offset <= 40 && !is_named; offset += 16) {
		char name[sizeof("code")];

		memory_read(memory, memory_u64(memory, code_type + offset), name, sizeof(name));
		is_named = !memcmp(name, "code", sizeof(name));
	}
	memory->failed = false;
	return is_named;
}

static void name_version(struct runtime_attachment *attachment, uint32_t version, bool is_free_threaded)
{
	if (version)
		snprintf(attachment->version, sizeof(attachment->version), "%u.%u%s%s", version >> 24,
			 version >> 16 & 0xff, is_free_threaded ? "t" : "",
			 attach_symbol(attachment, "_Py_NegativeRefcount") ? "d" : "");
}

static enum attach_result check_version(struct runtime_attachment *attachment, uint32_t version)
{
	uint32_t minor = version >> 16 & 0xff, level = version >> 4 & 0xf;

	if (version >> 24 != 3 || minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
		return attach_refuse(attachment, "it knows only 3.%d to 3.%d; use one of those%s",
				     PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR,
				     version >> 16 > (3 << 8 | PYTHON_NEWEST_MINOR) ? ", or a newer sonde"
										    : "");
	if (level != LEVEL_CANDIDATE && level != LEVEL_FINAL)
		return attach_refuse(
			attachment,
			"this is an alpha or beta release, whose layout may differ; use a final one");
	if (minor < 13 && attach_symbol(attachment, "_Py_ForgetReference"))
		return attach_refuse(attachment,
				     "it was configured --with-trace-refs; use a build without that");
	return ATTACH_DONE;
}

/* Whether the loader has got to all that the layout is read from and checked against. */
static bool is_bound(struct runtime_attachment *attachment, struct python_layout *layout)
{
	char cookie[sizeof(debug_cookie)];

	layout->runtime = attach_variable(attachment, "_PyRuntime");
	if (!layout->runtime || layout->minor < 13)
		return layout->runtime;
	memory_read(attachment->memory, layout->runtime, cookie, sizeof(cookie));
	layout->is_free_threaded =
		memory_u64(attachment->memory, layout->runtime + DEBUG_OFFSETS_FREE_THREADED);
	return !memcmp(cookie, debug_cookie, sizeof(cookie));
}

/* This does not wait for Py_Initialize(), which a program that embeds Python may never call. */
enum attach_result python_attach(struct runtime_attachment *attachment)
{
	struct python_layout *layout = attachment->layout;

	layout->code_type = attach_variable(attachment, "PyCode_Type");
	if (!is_loaded(attachment, layout->code_type))
		return ATTACH_LATER;

	uint32_t version = find_version(attachment);

	if (attachment->memory->failed)
		return ATTACH_LATER;
	name_version(attachment, version, false);
	if (check_version(attachment, version) == ATTACH_REFUSED)
		return ATTACH_REFUSED;
	layout->minor = version >> 16 & 0xff;
	layout->loop = attach_symbol(attachment, "_PyEval_EvalFrameDefault");
	if (!is_bound(attachment, layout))
		return ATTACH_LATER;
	name_version(attachment, version, layout->is_free_threaded);

	const char *mismatch = python_find_offsets(attachment->memory, layout)
				       ? python_find_mismatch(attachment, layout)
				       : "_Py_DebugOffsets";

	if (attachment->memory->failed)
		return ATTACH_LATER;
	if (mismatch)
		return attach_refuse(
			attachment,
			"its %s is not laid out as in that version's releases; use an unmodified build",
			mismatch);
	return ATTACH_DONE;
}
