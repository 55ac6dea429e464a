#include "record/doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>

void check_conclude(struct check *check, enum check_state state, const char *cure, const char *format, ...)
{
	CLEANUP(free_pointer) char *detail = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&detail, format, arguments) < 0)
		detail = NULL;
	va_end(arguments);
	check->state = state;
	check->detail.failed |= !detail;
	buffer_string(&check->detail, detail ? detail : "");
	buffer_string(&check->cure, cure ? cure : "");
}

struct error *checks_run(checks *all, const struct check_spec *specs, size_t count, const void *context)
{
	for (const struct check_spec *spec = specs; spec < specs + count; spec++) {
		TRY_ALLOC(vector_push(all, (struct check){ spec->name, spec->title }));

		struct check *check = vector_last(all);

		spec->run(check, spec->context ? spec->context : context);
		TRY_ALLOC(!check->detail.failed && !check->cure.failed);
	}
	return NULL;
}

void checks_free(checks *all)
{
	vector_for_each(check, all) {
		buffer_free(&check->detail);
		buffer_free(&check->cure);
	}
	vector_free(all);
}
