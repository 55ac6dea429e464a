/* One more column, for a copy of sonde that shows what a single table entry brings. */
#include "query/registry.h"

static struct label_value read_parity(const struct label *label, const struct label_input *input)
{
	(void)label;
	return (struct label_value){ true, .text = input->sample->period % 2 ? "odd" : "even" };
}

static const struct column added[] = {
	{ "parity", "Parity", COLUMN_TEXT, .label = { read_parity } },
	{ 0 },
};

/* The linker sends each lookup here first, which stands in for the table being listed in query/registry.c. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(column_registry_find) __real_column_registry_find, __wrap_column_registry_find;
typeof(column_registry_parse) __real_column_registry_parse, __wrap_column_registry_parse;

struct error *__wrap_column_registry_find(struct column_registry *registry, const char *name, size_t length,
					  const char *flag, const struct column **column)
{
	TRY(column_registry_add(registry, added));
	return __real_column_registry_find(registry, name, length, flag, column);
}

struct error *__wrap_column_registry_parse(struct column_registry *registry, const char *names,
					   const char *flag, struct column_list *list,
					   struct column_list *joined)
{
	TRY(column_registry_add(registry, added));
	return __real_column_registry_parse(registry, names, flag, list, joined);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
