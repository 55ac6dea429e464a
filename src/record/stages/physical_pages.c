#include "record/stages/physical_pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/access.h"
#include "base/file.h"
#include "base/privilege.h"
#include "format/encode.h"
#include "format/metadata.h"
#include "format/sample_values.h"

enum {
	SIGHTINGS_IN_A_CHUNK = 1024,
	REMEMBERED_PAGES_MAX = 1 << 20
};

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_FRAME ((1ULL << 55) - 1)

/* A page or an instruction of a process. Has no padding, so that it can be interned. */
struct process_address {
	int64_t pid;
	uint64_t address;
};

struct guesses {
	const struct access_recipe *recipes;
	size_t count;
};

struct page_stage {
	struct metadata metadata; /* only its events */
	struct record_sink next;
	unsigned page_bits;

	MAP(struct guesses) guesses; /* by instruction; for one round, since code can change */
	struct arena recipes;
	MAP(struct page_sighting) wanted; /* by page; for one pass */
	MAP(uint64_t) written; /* by page: the physical address that the recording has for it */
};

/* 0 if the page is absent, or the frames are hidden from this user. */
static uint64_t read_frame(int pagemap, uint64_t page)
{
	uint64_t entry;

	if (pread(pagemap, &entry, sizeof(entry), (off_t)(page * sizeof(entry))) != sizeof(entry))
		return 0;
	return entry & PAGEMAP_PRESENT ? entry & PAGEMAP_FRAME : 0;
}

static bool shows_frames(unsigned page_bits)
{
	CLEANUP(file_close) int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);

	return read_frame(pagemap, (uintptr_t)&pagemap >> page_bits);
}

static bool needs_lookups(const struct perf_event_attr *attr)
{
	bool counts_time = attr->type == PERF_TYPE_SOFTWARE
				   ? attr->config <= PERF_COUNT_SW_TASK_CLOCK
				   : attr->type == PERF_TYPE_HARDWARE && !attr->precise_ip;

	return counts_time && attr->sample_type & PERF_SAMPLE_PHYS_ADDR &&
	       attr->sample_type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER);
}

struct error *page_stage_create(const struct counters *counters, struct notes *notes,
				struct page_stage **stage)
{
	unsigned page_bits = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	bool is_needed = false;

	*stage = NULL;
	vector_for_each(counter, &counters->events)
		is_needed |= needs_lookups(&counter->attr);
	if (!is_needed || !access_is_decodable(arch_native()))
		return NULL;
	if (!shows_frames(page_bits)) {
		notes_add(notes,
			  "pagemap hides page frames from this user, so timer samples get no physical "
			  "addresses or NUMA nodes; for those, %s",
			  privilege_cure(PRIVILEGE_ADMIN));
		return NULL;
	}
	*stage = calloc(1, sizeof(**stage));
	TRY_ALLOC(*stage);
	(*stage)->page_bits = page_bits;
	(*stage)->metadata.path = "the recording";
	return counters_describe(counters, &(*stage)->metadata);
}

/*
 * The code ends at a page that cannot be read, so the bytes on either side of a page's edge are read apart.
 */
static size_t guess_at(const struct page_stage *stage, struct process_address place,
		       struct access_recipe recipes[MAX_GUESSES])
{
	uint64_t in_page = place.address & ((1ULL << stage->page_bits) - 1);
	uint8_t code[2 * GUESS_REACH];
	ssize_t size = -1;
	size_t before = GUESS_REACH;

	for (int attempt = 0; attempt < 2 && size < (ssize_t)before; attempt++) {
		before = attempt ? min_u64(in_page, GUESS_REACH) : GUESS_REACH;

		/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
		struct iovec there = { (void *)(uintptr_t)(place.address - before), before + GUESS_REACH },
			     here = { code, there.iov_len };

		size = process_vm_readv((pid_t)place.pid, &here, 1, &there, 1, 0);
	}
	return size < (ssize_t)before ? 0 : access_guess(arch_native(), code, size, before, recipes);
}

static struct error *find_guesses(struct page_stage *stage, struct process_address place,
				  const struct guesses **found)
{
	struct guesses *guesses = map_put(&stage->guesses, &place);
	struct access_recipe recipes[MAX_GUESSES];

	TRY_ALLOC(guesses);
	if (!guesses->recipes) {
		guesses->count = guess_at(stage, place, recipes);
		guesses->recipes = arena_copy(&stage->recipes, recipes, guesses->count * sizeof(*recipes));
		TRY_ALLOC(guesses->recipes);
	}
	*found = guesses;
	return NULL;
}

static struct error *observe(struct page_stage *stage, const struct sample *sample)
{
	const struct guesses *guesses;
	struct register_values registers;
	uint64_t address;

	sample_user_values(sample, &registers);
	if (!registers.present)
		return NULL;
	TRY(find_guesses(stage, (struct process_address){ sample->pid, sample->ip }, &guesses));
	for (const struct access_recipe *recipe = guesses->recipes;
	     recipe < guesses->recipes + guesses->count; recipe++) {
		if (recipe->operand.flags & ACCESS_THREAD_LOCAL ||
		    access_address(recipe, &registers, sample->ip, &address))
			continue;

		struct process_address page = { sample->pid, access_untagged(arch_native(), address) >>
								     stage->page_bits << stage->page_bits };
		struct page_sighting *sighting = map_put(&stage->wanted, &page);

		TRY_ALLOC(sighting);
		if (!sighting->time || sample->time < sighting->time)
			*sighting = (struct page_sighting){ sample->time, page.address, .pid = sample->pid };
	}
	return NULL;
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct page_stage *stage = context;
	struct sample sample;

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		const struct event *event = record.type == PERF_RECORD_SAMPLE
						    ? metadata_event_of(&stage->metadata, &record)
						    : NULL;

		if (event && needs_lookups(&event->attr) && sample_decode(&record, event, &sample))
			TRY(observe(stage, &sample));
	}
	return sink_take(&stage->next, records, size);
}

static int compare_sightings(const void *left, const void *right)
{
	const struct page_sighting *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->address, b->address);
}

/* Keeps in `wanted` the pages that have moved. One that is absent by now was where it was last seen. */
static struct error *look_up(struct page_stage *stage)
{
	CLEANUP(file_close) int pagemap = -1;
	int32_t opened = -1;
	size_t kept = 0;
	char path[32];

	vector_sort(&stage->wanted.values, compare_sightings);
	vector_for_each(sighting, &stage->wanted.values) {
		struct process_address page = { sighting->pid, sighting->address };

		if (sighting->pid != opened) {
			opened = sighting->pid;
			file_close(&pagemap);
			snprintf(path, sizeof(path), "/proc/%d/pagemap", opened);
			pagemap = open(path, O_RDONLY | O_CLOEXEC);
		}
		sighting->physical = read_frame(pagemap, page.address >> stage->page_bits)
				     << stage->page_bits;
		if (!sighting->physical)
			continue;

		uint64_t *written = map_put(&stage->written, &page);

		TRY_ALLOC(written);
		if (*written != sighting->physical)
			stage->wanted.values.items[kept++] = *sighting;
		*written = sighting->physical;
	}
	stage->wanted.values.count = kept;
	return NULL;
}

static struct error *write_sightings(struct page_stage *stage)
{
	CLEANUP(buffer_free) struct buffer payload = { 0 }, records = { 0 };

	TRY(look_up(stage));
	for (size_t done = 0; done < stage->wanted.values.count; done += SIGHTINGS_IN_A_CHUNK) {
		struct physical_pages_chunk head = {
			stage->page_bits, min_u64(stage->wanted.values.count - done, SIGHTINGS_IN_A_CHUNK)
		};

		payload.size = 0;
		buffer_append(&payload, &head, sizeof(head));
		buffer_append(&payload, stage->wanted.values.items + done,
			      head.count * sizeof(struct page_sighting));
		encode_chunk(&records, CHUNK_PHYSICAL_PAGES, PHYSICAL_PAGES_VERSION, payload.bytes,
			     payload.size);
	}
	map_free(&stage->wanted);
	if (stage->written.values.count > REMEMBERED_PAGES_MAX)
		map_free(&stage->written);
	TRY_ALLOC(!payload.failed);
	return sink_flush(&stage->next, &records);
}

static struct error *end_pass(void *context)
{
	struct page_stage *stage = context;

	TRY(write_sightings(stage));
	return sink_end_pass(&stage->next);
}

static struct error *end_round(void *context)
{
	struct page_stage *stage = context;

	map_free(&stage->guesses);
	arena_free(&stage->recipes);
	TRY(write_sightings(stage));
	return sink_end_round(&stage->next);
}

struct record_sink page_stage_sink(struct page_stage *stage, struct record_sink next)
{
	if (!stage)
		return next;
	stage->next = next;
	return (struct record_sink){ take, end_round, stage, end_pass };
}

void page_stage_destroy(struct page_stage *stage)
{
	if (!stage)
		return;
	metadata_free(&stage->metadata);
	map_free(&stage->guesses);
	arena_free(&stage->recipes);
	map_free(&stage->wanted);
	map_free(&stage->written);
	free(stage);
}
