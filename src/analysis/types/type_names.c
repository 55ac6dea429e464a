/* Which types are a library's, and the names of fields. */
#include "analysis/types/type_path.h"
#include "base/text.h"

static bool has_member(const struct data_type *type, const char *name)
{
	for (uint64_t i = 0; i < type->count; i++)
		if (type->members[i].name && text_equal(type->members[i].name, name))
			return true;
	return false;
}

/* A program may have a type of the same name, so one member must be there too. */
static bool is_listed(const struct data_type *type)
{
	static const char *const listed[][2] = {
		{ "pair<", "first" },
		{ "Atomic", "v" },
		{ "Atomic<", "__0" },
		{ "Align", "__0" },
		{ "UnsafeCell<", "value" },
		{ "Cell<", "value" },
		{ "RefCell<", "borrow" },
		{ "Mutex<", "poison" },
		{ "RwLock<", "poison" },
		{ "Mutex", "futex" },
		{ "RwLock", "writer_notify" },
		{ "Arc<", "phantom" },
		{ "Rc<", "phantom" },
		{ "ArcInner<", "strong" },
		{ "RcInner<", "strong" },
		{ "RcBox<", "strong" },
		{ "Vec<", "buf" },
		{ "VecDeque<", "buf" },
		{ "String", "vec" },
		{ "NonNull<", "pointer" },
		{ "Unique<", "pointer" },
		{ "MaybeUninit<", "uninit" },
		{ "ManuallyDrop<", "value" },
		{ "MaybeDangling<", "__0" },
		{ "CachePadded<", "value" },
		{ "Wrapping<", "__0" },
		{ "&", "data_ptr" },
		{ "alloc::boxed::Box<", "data_ptr" },
		{ "[]", "array" },
		{ "string", "str" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(listed); i++)
		if (type->own_name[0] == listed[i][0][0] && text_starts_with(type->own_name, listed[i][0]) &&
		    has_member(type, listed[i][1]))
			return true;
	return (type->variants && text_starts_with_any(type->own_name, "Option<", "Result<")) ||
	       text_starts_with_any(type->own_name, "sync.", "sync/atomic.", "internal/sync.",
				    "runtime/internal/atomic.", "internal/runtime/atomic.", "__pthread");
}

bool data_type_is_library(const struct data_type *type)
{
	for (unsigned depth = 0; depth < MAX_PATH_LINKS; depth++) {
		if (!type_is_record(type) || (!type->count && !type->variants))
			return false;
		if ((type->own_name && is_listed(type)) || text_starts_with(type->name, "pthread_"))
			return true;
		if (!type->count)
			return false;

		/* libstdc++ names its members like _M_start, and libc++ like __begin_. */
		const struct data_member *last = &type->members[type->count - 1];

		while (last > type->members && !last->name && !last->type->count)
			last--;
		if (last->name)
			return text_starts_with(last->name, "_M_") ||
			       (text_starts_with(last->name, "__") && text_ends_with(last->name, "_"));
		for (const struct data_member *member = type->members; member < last; member++)
			if (member->name)
				return text_starts_with(member->name, "_M_");
		type = last->type;
	}
	return false;
}

/* A struct that a library's type holds for the program is named in that type's template arguments. */
static bool is_held(const struct type_path *path, unsigned index)
{
	const struct data_type *type = path->links[index].type;
	const char *name = type->own_name ?: type->name;
	size_t length = strcspn(name, "<");

	if (!type_is_record(type) || !length || name[0] == '_')
		return false;
	while (index--) {
		const char *at = strchr(path->links[index].type->own_name ?: "", '<');

		while (at && (at = memmem(at + 1, strlen(at + 1), name, length)))
			if (strchr("<: [(", at[-1]) && strchr("<>,; )]", at[length]))
				return true;
	}
	return false;
}

/* Sets a bit for each link that is inside a library's type, or is one. */
static uint32_t library_links(const struct type_path *path)
{
	uint32_t links = 0;
	bool is_inside = false;

	for (unsigned i = 0; i < path->count; i++) {
		const struct data_type *type = path->links[i].type;

		if (data_type_is_library(type))
			is_inside = true;
		else if (is_inside && is_held(path, i))
			is_inside = false;
		links |= (uint32_t)is_inside << i;
	}
	return links;
}

uint32_t type_path_own_struct(const struct type_path *path)
{
	uint32_t library = library_links(path);

	for (unsigned i = 0; i < path->count; i++) {
		const struct data_type *type = path->links[i].type;

		if (!(library >> i & 1) && type_is_record(type) &&
		    (type->own_name || !strchr(type->name, '{')))
			return i;
	}
	return NO_ID;
}

static const char *keep_text(struct type_reader *reader)
{
	const char *kept = interner_text(reader->names, buffer_text(&reader->text), reader->text.size);

	reader->failed |= !kept || reader->text.failed;
	return kept ?: "";
}

const char *type_reader_keep(struct type_reader *reader, const char *text, const char *suffix)
{
	reader->text.size = 0;
	buffer_string(&reader->text, text);
	buffer_string(&reader->text, suffix);
	return keep_text(reader);
}

const char *data_type_short_name(struct type_reader *reader, const struct data_type *type)
{
	const char *name = type->own_name ?: type->name;

	while (text_starts_with_any(name, "const ", "volatile ", "_Atomic "))
		name = strchr(name, ' ') + 1;
	if (text_equal(name, "?")) /* a class without a name, such as that of a lambda */
		name = "{...}";

	/* Go puts the path of the package in front. */
	for (const char *at = name; *at && !strchr("<[({* ", *at); at++)
		name = *at == '/' ? at + 1 : name;
	return type_reader_keep(reader, name + (text_starts_with(name, "main.") ? strlen("main.") : 0), "");
}

const char *type_path_name(struct type_reader *reader, const struct type_path *path, unsigned from,
			   const char *prefix, const struct path_link **named)
{
	uint32_t library = library_links(path);

	reader->text.size = 0;
	buffer_string(&reader->text, prefix);
	*named = &path->links[from];
	for (unsigned i = from + 1; i < path->count; i++) {
		const struct path_link *link = &path->links[i];
		const struct data_member *holder = link[-1].member;

		if (link[-1].type->kind == DATA_ARRAY &&
		    (!(library >> (i - 1) & 1) || !(library >> i & 1) ||
		     (holder && holder->name && text_is_any(holder->name, "_M_elems", "__elems_"))))
			buffer_string(&reader->text, "[]");
		else if (link->member && link->member->name && !(library >> (i - 1) & 1))
			buffer_printf(&reader->text, ".%s", link->member->name);
		else
			continue;
		*named = link;
	}
	return keep_text(reader);
}
