/* The variable and the field at an address. */
#include "analysis/annotation/code.h"
#include "analysis/memory/data_areas.h"

struct error *data_variable_at(const struct data_areas *areas, const struct data_area *area, uint64_t address,
			       struct variable *variable)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	*variable = (struct variable){ 0 };
	if (!area->image)
		return NULL;
	TRY(binaries_acquire(engine_binaries(areas->engine), area->image, &binary));
	if (area->kind == AREA_THREAD_LOCAL)
		return image_thread_variable_at(binary->image, address, variable);
	return image_variable_at(binary->image, ELF_ADDRESS(address - area->origin), variable);
}

static struct error *keep(struct data_areas *areas, const struct buffer *text, const char **kept)
{
	*kept = text->failed ? NULL : interner_text(&areas->names, text->size ? text->bytes : "", text->size);
	TRY_ALLOC(*kept);
	return NULL;
}

/* Compilers number the static variables of functions, as in "count.0". */
static void append_variable(const struct engine *engine, const char *name, struct buffer *text)
{
	const char *dot = strrchr(name, '.');

	if (name[0] != '_' && dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
		buffer_append(text, name, dot - name);
	else
		append_shown_name(
			&(struct code_source){ .keep_mangled = engine_naming(engine)->keep_mangled }, NULL,
			name, text);
}

struct error *data_name(struct data_areas *areas, const struct data_area *area, uint64_t address, bool folded,
			struct named_data *datum)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct variable variable;

	*datum = (struct named_data){ area, address - area->origin };
	TRY(data_variable_at(areas, area, address, &variable));
	if (!variable.name)
		return NULL;
	append_variable(areas->engine, variable.name, &text);
	TRY(keep(areas, &text, &datum->variable));

	struct data_field field = { 0, variable.size };

	if (variable.type && variable.type->kind != DATA_UNKNOWN) {
		field = data_field_at(variable.type, datum->offset - variable.start, folded, &text);
		datum->is_padding = !field.type;
		datum->type = field.type ? field.type->name : NULL;
	}
	datum->field_offset = variable.start + field.offset;
	datum->field_size = field.size;
	return keep(areas, &text, &datum->field);
}
