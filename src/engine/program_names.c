#include "engine/program_names.h"

#include <ctype.h>

#include "base/text.h"
#include "engine/native_libraries.h"

struct name {
	char text[64];
	size_t length;
};

/* In "example.com/a/tool@v1.2.0/x.go" and "example.com/a/tool/v2@v2.0.1/x.go" it is "tool". */
static const char *start_of_name(const char *path)
{
	const char *version = strstr(path, "@v");

	if (!version || !isdigit((unsigned char)version[2]))
		return path;

	const char *slash = memrchr(path, '/', version - path);

	if (slash && slash[1] == 'v' && isdigit((unsigned char)slash[2]))
		slash = memrchr(path, '/', slash - path);
	return slash ? slash + 1 : path;
}

/* "Sphinx_RTD-1.2/x.py" is "sphinx-rtd", and "@angular/cli/x.js" is "angular". */
static struct name name_at(const char *path)
{
	struct name name = { 0 };

	path = start_of_name(path);
	for (path += strspn(path, "_@"); *path && !strchr("/.:@ ", *path) && name.length < sizeof(name.text);
	     path++) {
		if (*path == '-' && isdigit((unsigned char)path[1]))
			break;
		name.text[name.length++] = (char)(*path == '_' ? '-' : tolower((unsigned char)*path));
	}
	return name;
}

/* Also without a version at its end, as in "pip3". */
static struct error *add_name(struct interner *names, struct name name)
{
	TRY_ALLOC(!name.length || interner_add(names, name.text, name.length) != NO_ID);
	while (name.length && isdigit((unsigned char)name.text[name.length - 1]))
		name.length--;
	TRY_ALLOC(!name.length || interner_add(names, name.text, name.length) != NO_ID);
	return NULL;
}

/* A file with an extension is somebody's script, which may well be named after a library that it uses. */
static bool is_command(const char *name)
{
	const char *dot = strchr(name, '.');

	return !dot || isdigit((unsigned char)dot[1]);
}

/* `go install` and `cargo install` build a program where its dependencies are. */
static struct error *add_native_main(struct program_names *names, const struct source_location *function)
{
	const char *symbol = function->symbol;
	bool is_main = symbol && function->file &&
		       (text_equal(symbol, "main.main") || text_ends_with(symbol, "::main"));
	const char *package = is_main ? native_find_package(function->file) : NULL;

	return package ? add_name(&names->launched, name_at(package)) : NULL;
}

static struct error *add_project(struct program_names *names, const struct runtime_library *library,
				 const char *symbol)
{
	struct project project = library_project(library, symbol);

	if (!patterns_match(library->main_functions, symbol) || patterns_match(library->standard, symbol))
		return NULL;
	TRY_ALLOC(interner_add(&names->projects, project.start, project.end - project.start) != NO_ID);
	names->has_host |= patterns_match(library->hosts, project.start);
	if (project.is_domain)
		TRY_ALLOC(interner_add(&names->authors, project.last, project.end - project.last) != NO_ID);
	return NULL;
}

static struct error *add_frame(struct program_names *names, const struct frame *frame)
{
	const struct runtime_library *library = runtime_library_of(frame->language);
	const char *symbol = frame->function;
	uint32_t count = interner_count(&names->seen_functions);

	if (!library || !symbol)
		return add_native_main(names, &frame->location);
	TRY_ALLOC(interner_add(&names->seen_functions, &(uintptr_t){ (uintptr_t)symbol },
			       sizeof(uintptr_t)) != NO_ID);
	if (interner_count(&names->seen_functions) == count)
		return NULL;

	if (library->main_functions)
		return add_project(names, library, symbol);

	const char *package = patterns_find_directory(library->package_directories, symbol);

	if (package)
		return patterns_match(library->entry_points, package)
			       ? add_name(&names->launched, name_at(package))
			       : NULL;

	const char *command = patterns_find_directory(RUNTIME_LIST("bin/", "sbin/"), symbol);

	if (!command || command != path_last_part(symbol) || !is_command(command))
		return NULL;

	struct name name = name_at(command);
	const char *dash = memchr(name.text, '-', name.length);

	TRY(add_name(&names->launched, name));
	/* sphinx-build is of the package sphinx. */
	name.length = dash ? (size_t)(dash - name.text) : 0;
	return add_name(&names->comms, name);
}

static size_t count_names(const struct program_names *names)
{
	return interner_count(&names->launched) + interner_count(&names->comms) +
	       interner_count(&names->projects) + names->has_host;
}

struct error *program_names_update(struct program_names *names, const struct engine *engine, bool *grew)
{
	const struct dictionary *dictionary = engine_dictionary(engine);
	const struct metadata *metadata = engine_metadata(engine);
	const struct timeline *timeline = engine_timeline(engine);
	size_t before = count_names(names);

	for (size_t i = 1; i < metadata->command_line.count; i++)
		if (!strcmp(metadata->command_line.items[i - 1], "-m"))
			TRY(add_name(&names->launched, name_at(metadata->command_line.items[i])));
	for (; names->seen_comms < timeline_comm_count(timeline); names->seen_comms++)
		if (is_command(timeline_comm(timeline, names->seen_comms)))
			TRY(add_name(&names->comms, name_at(timeline_comm(timeline, names->seen_comms))));
	for (; names->seen_frames < dictionary->frames.count; names->seen_frames++)
		TRY(add_frame(names, dictionary->frames.items[names->seen_frames]));
	*grew |= count_names(names) > before;
	return NULL;
}

static struct error *add_call(struct program_names *names, const struct frame *script,
			      const struct frame *callee, bool *grew)
{
	const char *directory = strstr(script->function, "/usr/bin/");
	const struct runtime_library *library = directory ? runtime_library_of(callee->language) : NULL;
	const char *package =
		library ? patterns_find_directory(library->package_directories, callee->function) : NULL;
	uint32_t before = interner_count(&names->comms);

	TRY(package ? add_name(&names->comms, name_at(package)) : NULL);
	*grew |= interner_count(&names->comms) > before;
	return NULL;
}

/* The names are up to date, so without managed functions no stack needs a look. */
struct error *program_names_add_stack(struct program_names *names, const struct located *stack, size_t depth,
				      bool *grew)
{
	const struct frame *script = NULL;

	while (interner_count(&names->seen_functions) && depth--) {
		if (stack[depth].frame->language && script)
			return add_call(names, script, stack[depth].frame, grew);
		script = stack[depth].frame->language ? stack[depth].frame : script;
	}
	return NULL;
}

struct error *program_names_add_profile(struct program_names *names, const struct profile *profile,
					bool *grew)
{
	bool has_languages = false;

	vector_for_each(frame, &profile->dictionary->frames)
		has_languages |= (*frame)->language != NULL;
	if (!has_languages)
		return NULL;
	vector_for_each(entry, &profile->entries) {
		struct located outermost[2];
		size_t left = ARRAY_SIZE(outermost);

		for (uint32_t level = entry->depth; level-- && left;)
			if (profile_frame(profile, entry->frames[level])->language)
				outermost[--left].frame = profile_frame(profile, entry->frames[level]);
		TRY(left ? NULL : add_call(names, outermost[1].frame, outermost[0].frame, grew));
	}
	return NULL;
}

bool program_names_have(const struct program_names *names, const char *path, bool is_standard)
{
	struct name name = name_at(path);

	return interner_find(&names->launched, name.text, name.length) != NO_ID ||
	       (!is_standard && interner_find(&names->comms, name.text, name.length) != NO_ID);
}

bool program_names_have_project(const struct program_names *names, const struct runtime_library *library,
				const char *symbol)
{
	struct project project = library_project(library, symbol);

	if (interner_find(&names->projects, project.start, project.end - project.start) != NO_ID)
		return true;
	return !patterns_match(library->known_projects, project.start) &&
	       (!project.is_domain || names->has_host || !interner_count(&names->authors) ||
		interner_find(&names->authors, project.last, project.end - project.last) != NO_ID);
}

void program_names_free(struct program_names *names)
{
	interner_free(&names->projects);
	interner_free(&names->authors);
	interner_free(&names->launched);
	interner_free(&names->comms);
	interner_free(&names->seen_functions);
}
