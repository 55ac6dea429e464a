/* What to do about a contended line, in the language of the code that uses it. */
#include "analysis/memory/sharing_lines.h"
#include "base/text.h"
#include "engine/cures.h"

/* The busiest access that is of the verdict's kind and, given `other`, conflicts with that one on other
 * bytes. */
static const struct line_access *busiest(const struct contended_line *line, const struct line_access *other)
{
	const struct line_access *found = NULL;
	uint64_t max = 0;

	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++) {
		uint64_t samples = line->is_true_sharing
					   ? access->counts.truly_shared
					   : access->counts.samples - access->counts.truly_shared;

		if (other) {
			bool conflicts = access->tid != other->tid &&
					 ((access->flags | other->flags) & ACCESS_WRITE || line->counts.hitm);

			samples = conflicts && access->offset != other->offset ? access->counts.samples : 0;
		}
		found = samples > max ? access : found;
		max = max_u64(max, samples);
	}
	return found;
}

static void append_bytes(struct buffer *text, const struct line_access *access, bool with_name)
{
	if (with_name && access->field)
		buffer_string(text, access->field);
	else if (access->size > 1)
		buffer_printf(text, "bytes %u-%u", access->offset, access->offset + access->size - 1);
	else
		buffer_printf(text, "the value at byte %u", access->offset);
}

/* The C library works on its callers' data, whose language is then not known. */
static struct error *language_of(const struct engine *engine, const struct line_access *access,
				 enum language *language)
{
	const char *object = access ? frame_object_name(access->frame) : "";

	*language = LANG_UNKNOWN;
	if (!access || text_starts_with(object, "libc.so") || text_starts_with(object, "libpthread"))
		return NULL;
	return frame_language(engine, access->frame, language);
}

static void append_separation(enum language language, bool on_heap, unsigned size, struct buffer *text)
{
	switch (language) {
	case LANG_C:
		buffer_printf(text, "align each with alignas(%u) from <stdalign.h>", size);
		buffer_printf(text,
			      on_heap ? ", and allocate with aligned_alloc(%u, ...)."
				      : ", or pad each to %u bytes.",
			      size);
		break;
	case LANG_CXX:
		buffer_printf(text, "align each with alignas(%u)%s.", size,
			      on_heap ? ", which `new` and the containers honour from C++17 on" : "");
		break;
	case LANG_RUST:
		buffer_printf(text, "wrap each in a struct with #[repr(align(%u))].", size);
		break;
	case LANG_GO:
		buffer_printf(text, "follow each with a field `_ [%u]byte`.", size);
		break;
	case LANG_JAVA:
		buffer_printf(text,
			      "mark each field @jdk.internal.vm.annotation.Contended, compile with "
			      "--add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED and run with "
			      "-XX:-RestrictContended; in an array, leave %u bytes between them.",
			      size);
		break;
	default:
		buffer_printf(text, "leave %u unused bytes between them.", size);
	}
}

/* The struct of which the two accesses are to different instances, or NULL. */
static const struct access_type *type_of_neighbours(const struct contended_line *line,
						    const struct line_access *one,
						    const struct line_access *other)
{
	const struct access_type *a = one->accessor->type, *b = other->accessor->type;

	return line->data_type && a && b && a->outer && a->outer_name == b->outer_name && b->outer &&
			       !a->is_indexed && !b->is_indexed &&
			       one->offset - a->exact_offset != other->offset - b->exact_offset
		       ? a
		       : NULL;
}

/* Moving a field would not help here: the type as a whole must fill its lines. */
static void advise_on_neighbours(const struct access_type *type, const struct line_access *one,
				 enum language language, unsigned size, struct buffer *text)
{
	const char *name = type->outer_name;

	buffer_printf(text, "Each thread has its own %s, but one takes %llu bytes, so that ", name,
		      (unsigned long long)type->outer->size);
	append_bytes(text, one, true);
	buffer_string(text, " shares a line with the next one. Give each element its own cache lines: ");
	if (language == LANG_C)
		buffer_printf(text,
			      "put alignas(%u) from <stdalign.h> on the first member of %s, and allocate "
			      "with aligned_alloc(%u, ...).",
			      size, name, size);
	else if (language == LANG_CXX)
		buffer_printf(text,
			      "declare it as `struct alignas(%u) %s`, which `new` and the containers honour "
			      "from C++17 on.",
			      size, name);
	else if (language == LANG_RUST)
		buffer_printf(text, "put #[repr(align(%u))] on struct %s.", size, name);
	else if (language == LANG_GO)
		buffer_printf(text, "end struct %s with a field `_ [%u]byte`.", name, size);
	else
		append_separation(language, true, size, text);
}

static void advise_on_false_sharing(const struct contended_line *line, enum language language,
				    unsigned line_size, struct buffer *text)
{
	const struct line_access *one = busiest(line, NULL), *other = one ? busiest(line, one) : NULL;
	const struct access_type *neighbours = other ? type_of_neighbours(line, one, other) : NULL;

	if (neighbours) {
		advise_on_neighbours(neighbours, one, language, line_size, text);
		return;
	}
	buffer_string(text, "Put ");
	if (other && one->field && one->field == other->field && strstr(one->field, "[]")) {
		buffer_printf(text, "the threads' elements of %s", one->field);
	} else if (other) {
		append_bytes(text, one->offset < other->offset ? one : other, one->field != other->field);
		buffer_string(text, " and ");
		append_bytes(text, one->offset < other->offset ? other : one, one->field != other->field);
	} else {
		buffer_string(text, "each thread's data");
	}
	buffer_string(text, " on separate cache lines: ");
	append_separation(language, line->area->kind == AREA_HEAP || line->area->kind == AREA_ANONYMOUS,
			  line_size, text);
}

struct error *sharing_advise(struct sharing *sharing, const struct engine *engine,
			     struct contended_line *line)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const struct line_access *worst = busiest(line, NULL);
	enum language language;

	TRY(language_of(engine, worst, &language));
	if (line->is_true_sharing && worst) {
		buffer_string(&text, "Padding will not help, since the threads share ");
		append_bytes(&text, worst, true);
		buffer_printf(&text, ": give each thread its own copy%s, or write less often.",
			      language == LANG_JAVA ? ", as LongAdder does" : " and combine them later");
	} else {
		advise_on_false_sharing(line, language, sharing->line_size, &text);
	}
	line->advice = arena_string(&sharing->arena, buffer_text(&text));
	TRY_ALLOC(line->advice && !text.failed);
	return NULL;
}
