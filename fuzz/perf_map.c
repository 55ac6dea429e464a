/* A perf map: it gives the same entries whole as while it grows, and serves as the map of a recording. */
#include "format/perf_map.h"

#include "base/file.h"
#include "fuzz.h"

#define MAP_PATH "root/tmp/perf-7.map"

static struct error *visit(void *context, const struct perf_map_entry *entry)
{
	REQUIRE(entry->name_length && entry->address + entry->size >= entry->address);
	buffer_printf(context, "%llx %llx ", (unsigned long long)entry->address,
		      (unsigned long long)entry->size);
	buffer_append(context, entry->name, entry->name_length);
	buffer_char(context, '\n');
	return NULL;
}

static void read_on(bool growing, struct perf_map_progress *progress, struct buffer *entries)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(file_close) int fd = -1;

	REQUIRE(succeeds(file_open_regular(MAP_PATH, &fd, NULL)));
	REQUIRE(succeeds(perf_map_read(fd, MAP_PATH, growing, progress, &notes, visit, entries)));
}

void fuzz_perf_map(struct cursor input)
{
	CLEANUP(buffer_free) struct buffer whole = { 0 };
	CLEANUP(buffer_free) struct buffer grown = { 0 };
	struct perf_map_progress progress = { 0 };

	perf_map_starts_here(input.at, input.left);
	put_file(MAP_PATH, input.at, choice_of(input) % (input.left + 1));
	read_on(true, &progress, &grown);
	put_file(MAP_PATH, input.at, input.left);
	read_on(false, &progress, &grown);
	read_on(false, &(struct perf_map_progress){ 0 }, &whole);
	REQUIRE(whole.size == grown.size && !memcmp(buffer_text(&whole), buffer_text(&grown), whole.size));
	run_command(choice_of(input));
}
