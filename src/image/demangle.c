#include "image/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"
#include "image/demangle/schemes.h"

enum {
	MAX_NAME_LENGTH = 8192,
	MAX_RESULT_LENGTH = 65536, /* back-references let a short name double its result again and again */
	MAX_CXX_NAME_LENGTH = 1024, /* libiberty's own limit */
	MAX_TREE_SIZE = 16384,
	MAX_COUNT_DIGITS = 3 /* base-62 digits */
};

static const char plt_suffix[] = "@plt";

typedef int demangler(const char *name, int options, demangle_callbackref receive, void *context);

struct receiver {
	struct buffer *out;
	size_t limit;
	jmp_buf give_up;
};

/* libiberty holds heap memory only while it delivers a Unicode identifier, so that is no time to jump. */
static void receive(const char *text, size_t size, void *context)
{
	struct receiver *receiver = context;

	buffer_append(receiver->out, text, size);
	if ((receiver->out->size > receiver->limit || receiver->out->failed) && size &&
	    (size == 1 || ispunct((unsigned char)text[0])) && text[0] != '_')
		longjmp(receiver->give_up, 1);
}

static bool run(demangler *method, int options, const char *name, struct buffer *out)
{
	struct receiver receiver = { .out = out, .limit = out->size + MAX_RESULT_LENGTH };

	if (!setjmp(receiver.give_up)) {
		if (method(name, options, receive, &receiver))
			return true;
	}
	out->size = receiver.limit - MAX_RESULT_LENGTH;
	return false;
}

/*
 * In Rust's v0 scheme, "FG" or "DG" and a number bind that many lifetimes, and libiberty counts through
 * them even where it prints nothing. The same letters also occur in identifiers and hashes. Changing the G
 * tells the two apart: only a real binder then fails to parse.
 */
static bool binds_too_many(char *name, struct buffer *out)
{
	char *changed[8];
	size_t count = 0, size = out->size;

	for (char *at = name + 2; (at = strchr(at, 'G')); at++) {
		size_t digits = 0;

		while (isalnum((unsigned char)at[digits + 1]))
			digits++;
		if ((at[-1] != 'F' && at[-1] != 'D') || digits <= MAX_COUNT_DIGITS || at[digits + 1] != '_')
			continue;
		if (count == ARRAY_SIZE(changed))
			return true;
		changed[count++] = at;
		*at = 'J';
	}

	bool refused = count && !run(rust_demangle_callback, DMGL_NO_OPTS, name, out);

	out->size = size;
	while (count)
		*changed[--count] = 'G';
	return refused;
}

/* Takes one from `budget` for each part of the tree, and for each time that a shared part is used. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most the length of the name */
static bool fits(const struct demangle_component *part, size_t *budget)
{
	if (!part)
		return true;
	if (!--*budget)
		return false;
	switch (part->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
		return true;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return fits(part->u.s_unary_num.sub, budget);
	default:
		return fits(part->u.s_binary.left, budget) && fits(part->u.s_binary.right, budget);
	}
}

/* Before it prints a C++ pack expansion, libiberty silently searches the pattern, however large. */
static bool expands_too_far(const char *name, int options)
{
	if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") && !strstr(name, "sP"))
		return false;

	const char *mangled = strstr(name, "_Z");
	CLEANUP(free_pointer) void *memory = NULL;
	size_t budget = MAX_TREE_SIZE;

	/* Within a _GLOBAL_ name the parameters are printed too. */
	return mangled &&
	       (strlen(name) > MAX_CXX_NAME_LENGTH ||
		!fits(cplus_demangle_v3_components(mangled, mangled == name ? options : DMGL_PARAMS, &memory),
		      &budget));
}

static bool demangle_bare(int options, char *name, struct buffer *out)
{
	if (name[0] != '_')
		return demangle_ocaml(name, out);
	if (name[1] == 'D')
		return demangle_d(name, options & DMGL_PARAMS, MAX_RESULT_LENGTH, out);
	if (name[1] == 'R' && binds_too_many(name, out))
		return false;

	/* In Rust's older scheme the last part of a name is a hash of 17 letters. */
	bool may_be_rust = name[1] == 'R' || strstr(name, "17h");

	return (may_be_rust && run(rust_demangle_callback, DMGL_NO_OPTS, name, out)) ||
	       (!expands_too_far(name, options) && run(cplus_demangle_v3_callback, options, name, out));
}

bool demangle_may_apply(const char *name)
{
	if (name[0] != '_')
		return text_starts_with(name, "caml");
	return name[1] == 'Z' || name[1] == 'R' || name[1] == 'D' || text_starts_with(name, "_GLOBAL_");
}

static bool demangle_with(int options, const char *name, struct buffer *out)
{
	if (!demangle_may_apply(name))
		return false;

	/* What follows an @ is a symbol version, which perf drops, or the mark of a stub, which it keeps. */
	size_t length = strcspn(name, "@"), size = out->size;
	char bare[MAX_NAME_LENGTH];

	if (length >= sizeof(bare))
		return false;
	memcpy(bare, name, length);
	bare[length] = '\0';
	if (!demangle_bare(options, bare, out)) {
		out->size = size;
		return false;
	}
	if (text_ends_with(name, plt_suffix))
		buffer_string(out, plt_suffix);
	return true;
}

bool demangle(const char *name, struct buffer *out)
{
	return demangle_with(DMGL_NO_OPTS, name, out);
}

const char *demangled(const char *name, struct buffer *scratch)
{
	scratch->size = 0;
	return demangle(name, scratch) ? buffer_text(scratch) : name;
}

bool demangle_signature(const char *name, struct buffer *out)
{
	return demangle_with(DMGL_PARAMS | DMGL_RET_DROP, name, out);
}
