#include "view/managed_name.h"

#include "base/text.h"

/* A function's own name may have colons too, as Ruby's "A::B#f" has. */
static const char *colon_before_file(const char *function, const char *file)
{
	size_t length = strlen(function);
	const char *colon = strchr(function, ':');

	if (file && *file && strlen(file) < length && text_ends_with(function, file))
		return function + length - strlen(file) - 1;
	while (colon && colon[1] == ':')
		colon = strchr(colon + 2, ':');
	return colon;
}

struct managed_name managed_name_split(const char *name, const char *file)
{
	const char *colon = name + strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

	if (*colon != ':')
		return (struct managed_name){ 0 };

	const char *function = colon + 1 + (colon[1] == ':');
	const char *end = colon[1] == ':' ? colon_before_file(function, file)
					  : strstr(function, " /") ?: strstr(function, " file://") ?: strrchr(function, ' ');

	return (struct managed_name){ function, end ? (size_t)(end - function) : strlen(function),
				      end ? end + 1 : NULL };
}
