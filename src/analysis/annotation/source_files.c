#include "analysis/annotation/source_files.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

enum {
	MAX_FILE_SIZE = 64 << 20
};

struct source_file {
	char *path; /* where it was found; or NULL */
	char *contents;
	u32_vector starts; /* of each line, and of what follows the last */
	uint64_t modified;
	bool newer;
};

static struct error *index_lines(struct source_file *file, size_t size)
{
	size_t at = lines_bom_size(file->contents, size);
	char ending = lines_ending(file->contents, size);

	TRY_ALLOC(vector_push(&file->starts, at));
	while (at < size) {
		const char *end = memchr(file->contents + at, ending, size - at);

		at = end ? (size_t)(end - file->contents) + 1 : size;
		TRY_ALLOC(vector_push(&file->starts, at));
	}
	return NULL;
}

/* Does nothing if the file was found already, or is not at `first` followed by `rest`. */
static struct error *try_path(struct source_file *file, const char *first, const char *rest)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(file_close) int fd = -1;
	struct stat status;
	size_t size = 0;

	if (file->path)
		return NULL;
	buffer_printf(&path, "%s%s%s", first, first[0] && rest[0] && rest[0] != '/' ? "/" : "", rest);

	struct error *error = file_open_regular(buffer_text(&path), &fd, &status);

	if (error || status.st_size > MAX_FILE_SIZE) {
		error_destroy(error);
		TRY_ALLOC(!path.failed);
		return NULL;
	}

	/* Only as much as its size says: some files in /proc look regular and never end. */
	file->contents = malloc(status.st_size + 1);
	file->path = strdup(buffer_text(&path));
	file->modified = file_modified(&status);
	TRY_ALLOC(file->contents && file->path);
	error_destroy(file_read_at(fd, file->path, file->contents, status.st_size, 0, &size));
	return index_lines(file, size);
}

struct error *source_paths_check(const struct source_paths *paths)
{
	for (size_t i = 0; i < paths->map_count; i++)
		if (!strchr(paths->maps[i], '='))
			return error_new(ERROR_USAGE, "--source-map takes OLD=NEW, not '%s'", paths->maps[i]);
	return NULL;
}

static struct error *try_map(struct source_file *file, const char *map, const char *path)
{
	const char *replacement = strchr(map, '=');
	size_t length = replacement ? (size_t)(replacement - map) : 0;

	while (length && map[length - 1] == '/')
		length--;
	if (!replacement || strncmp(path, map, length) != 0 ||
	    (length && path[length] && path[length] != '/'))
		return NULL;
	path += length;
	return try_path(file, replacement + 1, replacement[1] ? path : path + (path[0] == '/'));
}

static const char *strip_directories(const char *path, uint64_t count)
{
	for (const char *slash; count && path[0] && (slash = strchr(path + 1, '/')); count--)
		path = slash;
	return path;
}

static struct error *find(const struct source_paths *paths, const char *path, struct source_file *file)
{
	/* Node names ES modules by URL. */
	if (text_starts_with(path, "file:///"))
		path += strlen("file://");
	for (size_t i = 0; i < paths->map_count; i++)
		TRY(try_map(file, paths->maps[i], path));
	if (paths->prefix)
		TRY(try_path(file, paths->prefix, strip_directories(path, paths->strip)));
	if (paths->root)
		TRY(try_path(file, paths->root, path));
	return try_path(file, "", path);
}

struct error *source_files_line(struct source_files *files, const char *path, uint32_t line, uint64_t built,
				struct source_text *text)
{
	struct source_file **known = map_put_bytes(&files->by_path, path, strlen(path));

	*text = (struct source_text){ 0 };
	TRY_ALLOC(known);
	if (!*known) {
		*known = calloc(1, sizeof(**known));
		TRY_ALLOC(*known);
		TRY(find(&files->paths, path, *known));
	}

	struct source_file *file = *known;

	text->is_newer = built && file->modified > built;
	file->newer |= text->is_newer;
	if (!line || line >= file->starts.count)
		return NULL;
	text->bytes = file->contents + file->starts.items[line - 1];
	text->size = file->starts.items[line] - file->starts.items[line - 1];
	while (text->size && (text->bytes[text->size - 1] == '\n' || text->bytes[text->size - 1] == '\r'))
		text->size--;
	return NULL;
}

/* Files with one fault: the first that was asked for, and how many more. */
struct faulty_files {
	const char *first;
	size_t others;
};

static void count_file(struct faulty_files *faulty, const char *path)
{
	if (faulty->first)
		faulty->others++;
	else
		faulty->first = path;
}

static void note_fault(struct notes *notes, struct faulty_files faulty, const char *fault)
{
	if (faulty.others)
		notes_add(notes, "the source file %s (like %zu more) %s", faulty.first, faulty.others, fault);
	else if (faulty.first)
		notes_add(notes, "the source file %s %s", faulty.first, fault);
}

void source_files_note(const struct source_files *files, struct notes *notes)
{
	struct faulty_files missing = { 0 }, newer = { 0 };

	for (uint32_t id = 0; id < files->by_path.values.count; id++) {
		const struct source_file *file = files->by_path.values.items[id];

		if (file && !file->path)
			count_file(&missing, interner_get(&files->by_path.keys, id).bytes);
		else if (file && file->newer)
			count_file(&newer, file->path);
	}
	note_fault(notes, missing,
		   "cannot be read; if it is elsewhere, pass --source-map OLD_DIRECTORY=NEW_DIRECTORY");
	note_fault(notes, newer,
		   "is newer than the code that ran, so its lines may have moved; record its new version, or "
		   "point --source-map at the old one");
}

void source_files_free(struct source_files *files)
{
	vector_for_each(file, &files->by_path.values) {
		if (!*file)
			continue;
		free((*file)->path);
		free((*file)->contents);
		vector_free(&(*file)->starts);
		free(*file);
	}
	map_free(&files->by_path);
}
