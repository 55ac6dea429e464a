/* `sonde buildid-cache`: looking after the copies of binaries in ~/.debug. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/terminal/console.h"
#include "image/cache.h"
#include "image/cache_place.h"
#include "image/fingerprint.h"
#include "transform/archive/inventory.h"

struct cache_settings {
	text_list add, update, remove, purge;
	const char *prune, *missing;
	bool list, purge_all, verbose;
};

#define AT(member) offsetof(struct cache_settings, member)

static const struct option_spec cache_options[] = {
	{ 'a', "add", OPTION_LIST, AT(add), "FILE,...",
	  "Keep these programs, libraries, debug files, modules or kernels." },
	{ 'u', "update", OPTION_LIST, AT(update), "FILE,...",
	  "Add these files, replacing any entries with their build-ids." },
	{ 'r', "remove", OPTION_LIST, AT(remove), "FILE,...",
	  "Remove the builds of these files, or these build-ids." },
	{ 'p', "purge", OPTION_LIST, AT(purge), "PATH,...", "Remove every build that ran at these paths." },
	{ 'P', "purge-all", OPTION_FLAG, AT(purge_all), NULL, "Remove everything." },
	{ 0, "prune", OPTION_TEXT, AT(prune), "SIZE",
	  "Remove the least recently recorded builds, until at most SIZE is left, as in 500M or 2G." },
	{ 'l', "list", OPTION_FLAG, AT(list), NULL, "List the build-ids and paths." },
	{ 'M', "missing", OPTION_TEXT, AT(missing), "RECORDING",
	  "List the recording's sampled binaries that the cache lacks." },
	{ 'v', "verbose", OPTION_FLAG, AT(verbose), NULL,
	  "Say what is added and removed; with --list, give sizes." },
	{ 'f', "force", OPTION_IGNORED, 0, NULL,
	  "Read the recording whoever owns it, as sonde always does." },
	{ 0 },
};

struct job {
	const struct cache_settings *settings;
	const char *cache;
	struct buffer out;
	int status;
};

static void close_elf(struct elf_file **file)
{
	elf_file_close(*file);
}

static struct error *open_identified(const char *path, struct elf_file **file)
{
	TRY(elf_file_open(path, file));
	return (*file)->build_id.size
		       ? NULL
		       : error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no build-id", path),
					 "link it with -Wl,--build-id");
}

static bool has_code(const struct elf_file *file)
{
	vector_for_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR && section->size)
			return section->type != SHT_NOBITS;
	return file->segments.count;
}

static struct image_identity identify(struct elf_file *file, const char *path)
{
	return (struct image_identity){ .path = path,
					.build_id = file->build_id,
					.fingerprint = fingerprint_of(file),
					.names_hash = fingerprint_names_hash(file),
					.size = file->contents.size,
					.modified = file_modified(&file->contents.status) };
}

static struct error *remove_entry(struct job *job, const struct cache_entry *entry)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (job->settings->verbose)
		console_say("removing %s %s", build_id_format(&entry->key.id, id), entry->path);
	return cache_remove(job->cache, entry);
}

/* A build that shares its id with another is filed under a stand-in, so the entry's files have to tell. */
static bool holds(const struct job *job, const struct cache_entry *entry, const struct image_identity *build)
{
	bool is_keyed = build_id_equal(&build->build_id, &entry->key.id);

	if (!is_keyed && !entry->key.is_stand_in)
		return false;

	enum cache_content content =
		cache_content_at(job->cache, &entry->key, &(struct cache_item){ *build, "elf" })
			?: cache_content_at(job->cache, &entry->key, &(struct cache_item){ *build, "debug" });

	return content == CACHE_HAS_NOTHING ? is_keyed : content != CACHE_HAS_OTHER_BUILD;
}

/* Takes out the entries of that build or that path, or with neither all, and counts them. */
static struct error *remove_matching(struct job *job, const struct image_identity *build, const char *path,
				     size_t *count)
{
	CLEANUP(cache_listing_free) struct cache_listing listing = { 0 };

	*count = 0;
	TRY(cache_list(job->cache, &listing));
	vector_for_each(entry, &listing.entries) {
		if ((build && !holds(job, entry, build)) || (path && strcmp(path, entry->path) != 0))
			continue;
		TRY(remove_entry(job, entry));
		++*count;
	}
	return NULL;
}

static struct error *store(struct job *job, const char *name, bool replaces)
{
	CLEANUP(close_elf) struct elf_file *file = NULL;
	CLEANUP(file_close) int fd = -1;
	char path[PATH_MAX], id[BUILD_ID_TEXT_SIZE];
	size_t removed;

	TRY(open_identified(name, &file));
	TRY(file_open_regular(name, &fd, NULL));
	if (!realpath(name, path))
		return error_system(errno, "cannot open %s", name);
	if (replaces)
		TRY(remove_matching(job, &(struct image_identity){ .build_id = file->build_id }, NULL,
				    &removed));

	const struct cache_item item = { identify(file, path), has_code(file) ? "elf" : "debug",
					 file->contents.path ? NULL : file->contents.bytes, fd };

	TRY(cache_store(job->cache, &item, NULL));
	if (job->settings->verbose)
		console_say("keeping %s %s", build_id_format(&file->build_id, id), path);
	return NULL;
}

static struct error *add_file(struct job *job, const char *name)
{
	return store(job, name, false);
}

static struct error *update_file(struct job *job, const char *name)
{
	return store(job, name, true);
}

static struct error *not_cached(const char *name)
{
	return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s is not in the cache", name),
			       "`sonde buildid-cache --list` shows what is");
}

static struct error *remove_build(struct job *job, const char *name)
{
	CLEANUP(close_elf) struct elf_file *file = NULL;
	struct image_identity build = { 0 };
	size_t count;

	if (!access(name, F_OK) || !build_id_parse(name, &build.build_id)) {
		struct error *error = open_identified(name, &file);

		if (error)
			return error_with_cure(
				error, "give its build-id, or remove all builds of a path with --purge");
		build = identify(file, name);
	}
	TRY(remove_matching(job, &build, NULL, &count));
	return count ? NULL : not_cached(name);
}

static struct error *purge_path(struct job *job, const char *name)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	char real[PATH_MAX];
	size_t count;

	if (realpath(name, real))
		buffer_string(&path, real);
	else if (name[0] != '/' && name[0] != '[' && getcwd(real, sizeof(real)))
		buffer_printf(&path, "%s/%s", real, name + (text_starts_with(name, "./") ? 2 : 0));
	else
		buffer_string(&path, name);
	TRY_ALLOC(!path.failed);
	TRY(remove_matching(job, NULL, buffer_text(&path), &count));
	return count ? NULL : not_cached(name);
}

/* One bad file does not stop the rest. A name with a comma in it counts as one if there is such a file. */
static struct error *for_each_name(struct job *job, const text_list *lists,
				   struct error *(*act)(struct job *job, const char *name))
{
	vector_for_each(list, lists) {
		CLEANUP(free_pointer) char *names = strdup(*list);
		const char *separators = access(*list, F_OK) ? "," : "";

		TRY_ALLOC(names);
		for (char *rest = names, *name; (name = strsep(&rest, separators));) {
			struct error *error = act(job, name);

			if (error) {
				console_error(error);
				job->status = 1;
			}
			error_destroy(error);
		}
	}
	return NULL;
}

static int compare_use(const void *a, const void *b)
{
	return COMPARE(((const struct cache_entry *)a)->used, ((const struct cache_entry *)b)->used);
}

static struct error *prune(struct job *job, uint64_t limit)
{
	CLEANUP(cache_listing_free) struct cache_listing listing = { 0 };
	uint64_t total = 0, freed = 0;
	size_t count = 0;

	TRY(cache_list(job->cache, &listing));
	vector_sort(&listing.entries, compare_use);
	vector_for_each(entry, &listing.entries)
		total += entry->size;
	for (; total - freed > limit; count++) {
		TRY(remove_entry(job, &listing.entries.items[count]));
		freed += listing.entries.items[count].size;
	}
	console_say("removed %zu of %zu builds (%.1f MB); %.1f MB are left", count, listing.entries.count,
		    (double)freed / (1 << 20), (double)(total - freed) / (1 << 20));
	return NULL;
}

static void show_entry(struct job *job, const struct cache_key *key, const uint64_t *size, const char *path)
{
	char id[BUILD_ID_TEXT_SIZE];

	buffer_printf(&job->out, "%-40s ", key->is_stand_in ? "-" : build_id_format(&key->id, id));
	if (size)
		buffer_printf(&job->out, "%12" PRIu64 " ", *size);
	text_append(&job->out, path);
	buffer_char(&job->out, '\n');
}

static struct error *list(struct job *job)
{
	CLEANUP(cache_listing_free) struct cache_listing listing = { 0 };

	TRY(cache_list(job->cache, &listing));
	vector_for_each(entry, &listing.entries)
		show_entry(job, &entry->key, job->settings->verbose ? &entry->size : NULL, entry->path);
	return NULL;
}

static struct error *list_missing(struct job *job)
{
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(vector_cleanup) inventory entries = { 0 };
	const struct input_settings input = { job->settings->missing };

	TRY(input_prepare(&input, &(struct operands){ 0 }, FORMAT_TEXT, &session));
	TRY(input_open(&input, &session));
	engine_set_detail(session.engine, DETAIL_NONE, false);
	TRY(inventory_take(session.engine, true, &entries));
	vector_for_each(entry, &entries) {
		if (entry->is_hit && entry->id.size &&
		    !cache_has(job->cache,
			       &(struct cache_item){ entry->object->identity,
						     entry->kind == IMAGE_VDSO ? "vdso" : "elf" }))
			show_entry(job, &(struct cache_key){ entry->id }, NULL, entry->path);
	}
	return NULL;
}

static struct error *work(struct job *job)
{
	const struct cache_settings *settings = job->settings;
	uint64_t limit = 0;
	size_t count;

	if (settings->prune)
		TRY(cache_parse_size("--prune", settings->prune, &limit));
	if (settings->purge_all)
		TRY(remove_matching(job, NULL, NULL, &count));
	TRY(for_each_name(job, &settings->purge, purge_path));
	TRY(for_each_name(job, &settings->remove, remove_build));
	TRY(for_each_name(job, &settings->add, add_file));
	TRY(for_each_name(job, &settings->update, update_file));
	if (settings->prune)
		TRY(prune(job, limit));
	if (settings->list)
		TRY(list(job));
	if (settings->missing)
		TRY(list_missing(job));
	return buffer_flush(&job->out, STDOUT_FILENO);
}

static struct error *run_cache(void *given, const struct operands *operands, int *status)
{
	const struct cache_settings *settings = given;
	CLEANUP(free_pointer) char *cache = NULL;
	struct job job = { settings };

	if (operands->command || !(settings->add.count || settings->update.count || settings->remove.count ||
				   settings->purge.count || settings->purge_all || settings->prune ||
				   settings->list || settings->missing))
		return error_with_cure(error_new(ERROR_USAGE, "buildid-cache was not told what to do"),
				       "give --list, --add FILE, --remove FILE or --prune SIZE");
	TRY(cache_place(getenv, settings->add.count || settings->update.count, &cache));
	if (!cache)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "HOME does not name a directory of this user's"),
			"set it, or name the cache with `sonde --buildid-dir DIR buildid-cache`");
	job.cache = cache;

	struct error *error = work(&job);

	buffer_free(&job.out);
	*status = job.status;
	return error;
}

const struct command buildid_cache_command = {
	.name = "buildid-cache",
	.summary = "Add, list and remove the copies of binaries in ~/.debug",
	.about = "`sonde record` keeps a copy of each sampled binary there, so that a recording can still be "
		 "read after a rebuild or an upgrade. The cache has perf's layout, and both tools share it. "
		 "Recordings add at most 500 MB, or $" CACHE_LIMIT_VARIABLE
		 ", and evict only their own copies.",
	.manual = "reference/build-ids.md",
	.usage = "OPTIONS",
	.examples = "  sonde buildid-cache --add app.debug\n"
		    "  sonde buildid-cache --list -v\n"
		    "  sonde buildid-cache --prune 2G\n",
	.groups = (const struct option_group[]){ { "Options", cache_options }, { 0 } },
	.perf_only = "-k --kcore --target-ns --debuginfod",
	.settings_size = sizeof(struct cache_settings),
	.run = run_cache,
};
