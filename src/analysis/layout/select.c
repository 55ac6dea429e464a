/* Choosing layouts by the name that a user types. */
#include "analysis/layout/parts.h"
#include "base/text.h"

enum {
	MAX_SUGGESTIONS = 5
};

/* What follows the last "::" or "." before any template arguments. */
static const char *without_scopes(const char *name)
{
	for (size_t at = strcspn(name, "<["); at; at--)
		if (name[at - 1] == ':' || name[at - 1] == '.')
			return name + at;
	return name;
}

/* DWARF has a scope in the name only for Go. */
static bool matches(const struct layout *layout, const char *wanted)
{
	const char *name = layout->name;

	if (text_is_any(wanted, name, layout->type->name))
		return true;
	if (text_starts_with_any(wanted, "struct ", "class ", "union "))
		wanted = strchr(wanted, ' ') + 1;
	if (layout->language != LANG_GO)
		wanted = without_scopes(wanted);
	for (const char *start = name; start <= without_scopes(name); start++)
		if ((start == name || strchr(":./", start[-1])) && text_starts_with(start, wanted) &&
		    strchr("<[", start[strlen(wanted)]))
			return true;
	return false;
}

static struct error *explain(const struct layouts *layouts, const char *name)
{
	CLEANUP(buffer_free) struct buffer known = { 0 };

	for (size_t i = 0; i < min_u64(layouts->all.count, MAX_SUGGESTIONS); i++)
		buffer_printf(&known, "%s%s", i ? ", " : "", layouts->all.items[i]->name);
	return error_with_cure(error_new(ERROR_UNAVAILABLE, "no sampled access has the type '%s'", name),
			       known.size ? "the busiest types are %s; --layout --percent-limit 0 lists all"
					  : "none has a type at all%s; --layout says why",
			       buffer_text(&known));
}

struct error *layouts_select(struct layouts *layouts, const char *name)
{
	size_t kept = 0;

	vector_for_each(layout, &layouts->all)
		kept += matches(*layout, name);
	if (!kept)
		return explain(layouts, name);
	kept = 0;
	vector_for_each(layout, &layouts->all) {
		if (matches(*layout, name))
			layouts->all.items[kept++] = *layout;
		else
			layout_free(*layout);
	}
	layouts->all.count = kept;
	return NULL;
}
