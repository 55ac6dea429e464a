#include "arguments/prototypes.h"

#include "arguments/prototype_table.h"
#include "base/text.h"
#include "image/names.h"

enum {
	MAX_PARAMETERS = 8
};

/* As they are on both 64-bit architectures. */
static const struct data_type scalars[] = {
	{ DATA_CHAR, "char", 1, 1 },
	{ DATA_INTEGER, "int", 4, 4, true },
	{ DATA_INTEGER, "pid_t", 4, 4, true },
	{ DATA_INTEGER, "clockid_t", 4, 4, true },
	{ DATA_INTEGER, "unsigned", 4, 4 },
	{ DATA_INTEGER, "mode_t", 4, 4 },
	{ DATA_INTEGER, "socklen_t", 4, 4 },
	{ DATA_INTEGER, "long", 8, 8, true },
	{ DATA_INTEGER, "ssize_t", 8, 8, true },
	{ DATA_INTEGER, "off_t", 8, 8, true },
	{ DATA_INTEGER, "size_t", 8, 8 },
	{ DATA_INTEGER, "nfds_t", 8, 8 },
	{ DATA_INTEGER, "pthread_t", 8, 8 },
	{ DATA_INTEGER, "unsigned long", 8, 8 },
	{ DATA_FLOAT, "float", 4, 4 },
	{ DATA_FLOAT, "double", 8, 8 },
};

static const struct data_type *find_scalar(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(scalars); i++)
		if (text_is_word(name, length, scalars[i].name))
			return &scalars[i];
	return NULL;
}

/* Splits "const char *path". A parameter that is a plain `char *` is a buffer to be filled, and no string. */
static struct error *read_declaration(const char *text, size_t size, bool is_result, struct arena *arena,
				      struct parameter *parameter)
{
	size_t end = size;

	while (!strchr(" *", text[end - 1]))
		end--;
	*parameter = (struct parameter){ arena_copy(arena, text + end, size - end), .is_kept = true };
	TRY_ALLOC(parameter->name);
	if (text[end - 1] == ' ') {
		parameter->type = find_scalar(text, end - 1);
		return NULL;
	}

	size_t start = text_starts_with(text, "const ") ? strlen("const ") : 0;
	struct data_type pointer = { DATA_POINTER, arena_copy(arena, text, end), 8, 8 };

	if (is_result || !text_starts_with(text, "char"))
		pointer.element = find_scalar(text + start, end - start - strlen(" *"));
	parameter->type = arena_copy(arena, &pointer, sizeof(pointer));
	TRY_ALLOC(pointer.name && parameter->type);
	return NULL;
}

static struct error *read_prototype(const char *text, struct arena *arena, const struct routine **found)
{
	struct routine *routine = arena_zero(arena, 1, sizeof(*routine));
	struct parameter *parameters = arena_zero(arena, MAX_PARAMETERS, sizeof(*parameters)), function;
	size_t size = strcspn(text, "(");

	TRY_ALLOC(routine && parameters);
	TRY(read_declaration(text, size, true, arena, &function));
	*routine = (struct routine){ function.name, .parameters = parameters, .result = function.type,
				     .is_described = true, .language = LANGUAGE_C };
	while (text[size] != ')') {
		text += size + (text[size] == ',' ? strlen(", ") : 1);
		size = strcspn(text, ",)");
		routine->is_variadic = *text == '.';
		if (size && !routine->is_variadic)
			TRY(read_declaration(text, size, false, arena,
					     &parameters[routine->parameter_count++]));
	}
	*found = routine;
	return NULL;
}

/* Each of these is in one part of a C library, or in a replacement for its allocator. */
static struct error *note_landmark(void *context, const char *name, struct elf_address start)
{
	(void)start;
	*(bool *)context |= text_starts_with_any(name, "__libc_start_main", "__fpclassify",
						 "__pthread_unwind_next", "dlvsym", "posix_memalign");
	return NULL;
}

struct error *prototype_find(struct image *image, const char *name, struct arena *arena,
			     const struct routine **routine)
{
	size_t length = strcspn(name, "@");
	bool is_library = false;

	*routine = NULL;
	if (length > 2 && !strncmp(name + length - 2, "64", 2))
		length -= 2;
	for (size_t i = 0; i < ARRAY_SIZE(prototypes); i++) {
		size_t end = strcspn(prototypes[i], "(");

		if (end <= length || !strchr(" *", prototypes[i][end - length - 1]) ||
		    strncmp(prototypes[i] + end - length, name, length) != 0)
			continue;
		TRY(image_visit_symbols(image, note_landmark, &is_library));
		return is_library ? read_prototype(prototypes[i], arena, routine) : NULL;
	}
	return NULL;
}
