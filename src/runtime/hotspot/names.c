/* The Java agent compiles this file too, so it takes only inline code from base/. */
#include "runtime/hotspot/names.h"

#include "base/common.h"

enum {
	MAX_GROWTH = sizeof("boolean, ") /* of one byte of a descriptor */
};

static bool is_surrogate(const uint8_t *at, uint8_t half)
{
	return at[0] == 0xed && (at[1] & 0xf0) == half;
}

/* The JVM writes a character beyond 16 bits as two surrogates of three bytes each. */
static void put_text(char **out, const char *text, size_t size)
{
	for (const uint8_t *at = (const uint8_t *)text, *end = at + size; at < end;) {
		if (end - at < 6 || !is_surrogate(at, 0xa0) || !is_surrogate(at + 3, 0xb0)) {
			*(*out)++ = (char)*at++;
			continue;
		}

		uint32_t character = 0x10000 + ((at[1] & 0xf) << 16 | (at[2] & 0x3f) << 10 |
						(at[4] & 0xf) << 6 | (at[5] & 0x3f));

		*(*out)++ = (char)(0xf0 | character >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			*(*out)++ = (char)(0x80 | (character >> shift & 0x3f));
		at += 6;
	}
	**out = 0;
}

static void put_word(char **out, const char *text)
{
	put_text(out, text, strlen(text));
}

/* The size of the package and its last slash, in a class name that ends at a semicolon. */
static size_t package_size(const char *name)
{
	const char *slash = memrchr(name, '/', strcspn(name, ";"));

	return slash ? (size_t)(slash + 1 - name) : 0;
}

/* Returns what follows the type. */
static const char *put_type(char **out, const char *descriptor)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = { "byte", "char", "double", "float",
						  "int",  "long", "short",  "boolean" };
	size_t dimensions = strspn(descriptor, "[");
	const char *at = descriptor + dimensions;

	if (*at == 'L') {
		at += 1 + package_size(at + 1);
		put_text(out, at, strcspn(at, ";"));
		at += strcspn(at, ";");
	} else if (*at && strchr(letters, *at)) {
		put_word(out, primitives[strchr(letters, *at) - letters]);
	}
	while (dimensions--)
		put_word(out, "[]");
	return *at ? at + 1 : at;
}

char *java_method_name(const char *class_descriptor, const char *name, const char *descriptor)
{
	const char *class = class_descriptor + (*class_descriptor == 'L');
	char *text = malloc(strlen(class) + strlen(name) + MAX_GROWTH * strlen(descriptor) + sizeof(".()"));
	char *out = text;

	if (!text)
		return NULL;
	put_text(&out, class, strcspn(class, ";"));
	for (char *at = text; at < out; at++)
		if (*at == '/')
			*at = '.';
	put_word(&out, ".");
	put_word(&out, name);
	put_word(&out, "(");
	for (descriptor += *descriptor == '('; *descriptor && *descriptor != ')';) {
		descriptor = put_type(&out, descriptor);
		if (*descriptor && *descriptor != ')')
			put_word(&out, ", ");
	}
	put_word(&out, ")");
	return text;
}

char *java_source_path(const char *class_descriptor, const char *file)
{
	const char *class = class_descriptor + (*class_descriptor == 'L');
	char *text = malloc(strlen(class) + strlen(file) + 1), *out = text;

	if (!text)
		return NULL;
	/* Compilers of other languages may store a whole path. */
	if (!strchr(file, '/'))
		put_text(&out, class, package_size(class));
	put_word(&out, file);
	return text;
}
