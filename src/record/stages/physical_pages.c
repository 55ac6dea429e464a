/*
 * --phys-data for timer samples, which have registers and no address. After each pass over the ring buffers,
 * this stage adds what pagemap says about the pages that the new samples may have touched.
 *
 * It reads the code around each sample from the process, so it needs no binaries and sees JIT code at once.
 * Without a function's bounds an instruction's start is a guess, so it looks up the page of every guess. The
 * reader, which has the bounds, picks the right one.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/access.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/remote_memory.h"
#include "format/sample_values.h"
#include "record/stages/stage.h"

enum {
	SIGHTINGS_IN_A_CHUNK = 1024,
	MAX_REMEMBERED_PAGES = 1 << 20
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
	struct stage base;
	unsigned page_bits;

	MAP(struct guesses) guesses; /* by instruction; for one round, since code can change */
	struct arena recipes;
	MAP(struct page_sighting) wanted; /* by page; for one pass */
	MAP(uint64_t) written; /* by page: the physical address that the recording has for it */
};

/* Returns 0 if the page is absent, or the frames are hidden from this user. */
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
	bool counts_time = attr_is_clock(attr) || (attr->type == PERF_TYPE_HARDWARE && !attr->precise_ip);

	return counts_time && attr->sample_type & PERF_SAMPLE_PHYS_ADDR &&
	       attr->sample_type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER);
}

static struct error *open_stage(void *state)
{
	struct page_stage *stage = state;
	bool is_wanted = false;

	stage->page_bits = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	vector_for_each(counter, &stage->base.context->counters.events)
		is_wanted |= needs_lookups(&counter->attr) && access_is_decodable(arch_native());
	stage->base.is_unneeded = !is_wanted || !shows_frames(stage->page_bits);
	if (is_wanted && stage->base.is_unneeded)
		notes_add(stage->base.context->notes,
			  "pagemap hides page frames from this user, so timer samples get no physical "
			  "addresses or NUMA nodes; for those, %s",
			  privilege_cure(PRIVILEGE_ADMIN));
	return NULL;
}

/*
 * The code ends at a page that cannot be read, so the bytes on either side of a page's edge are read apart.
 */
static size_t guess_at(const struct page_stage *stage, struct process_address place,
		       struct access_recipe recipes[MAX_GUESSES])
{
	uint64_t in_page = place.address & ((1ULL << stage->page_bits) - 1);
	uint8_t code[2 * GUESS_REACH];
	struct remote_memory memory = remote_memory_of_task((int32_t)place.pid);
	size_t before = GUESS_REACH;
	size_t size = remote_memory_read(memory, place.address - before, code, sizeof(code));

	if (size < before) {
		before = min_u64(in_page, GUESS_REACH);
		size = remote_memory_read(memory, place.address - before, code, before + GUESS_REACH);
	}
	return !size || size < before ? 0 : access_guess(arch_native(), code, size, before, recipes);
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

static struct error *note_sample(struct page_stage *stage, const struct sample *sample)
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

static struct error *observe_sample(void *state, const struct sample_head *head)
{
	struct sample sample;

	return stage_decode_sample(state, head->record, &sample) && needs_lookups(&sample.event->attr)
		       ? note_sample(state, &sample)
		       : NULL;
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

static struct error *end_pass(void *state)
{
	struct page_stage *stage = state;
	CLEANUP(buffer_free) struct buffer payload = { 0 };

	TRY(look_up(stage));
	for (size_t done = 0; done < stage->wanted.values.count; done += SIGHTINGS_IN_A_CHUNK) {
		struct physical_pages_chunk head = {
			stage->page_bits, min_u64(stage->wanted.values.count - done, SIGHTINGS_IN_A_CHUNK)
		};

		payload.size = 0;
		buffer_append(&payload, &head, sizeof(head));
		buffer_append(&payload, stage->wanted.values.items + done,
			      head.count * sizeof(struct page_sighting));
		encode_chunk(&stage->base.out, CHUNK_PHYSICAL_PAGES, PHYSICAL_PAGES_VERSION, payload.bytes,
			     payload.size);
	}
	map_free(&stage->wanted);
	if (stage->written.values.count > MAX_REMEMBERED_PAGES)
		map_free(&stage->written);
	TRY_ALLOC(!payload.failed);
	return NULL;
}

static struct error *end_round(void *state)
{
	struct page_stage *stage = state;

	map_free(&stage->guesses);
	arena_free(&stage->recipes);
	return end_pass(stage);
}

static struct error *restart(void *state)
{
	map_free(&((struct page_stage *)state)->written);
	return NULL;
}

static void destroy(void *state)
{
	struct page_stage *stage = state;

	map_free(&stage->guesses);
	arena_free(&stage->recipes);
	map_free(&stage->wanted);
	map_free(&stage->written);
}

const struct stage_ops physical_pages_stage = {
	sizeof(struct page_stage), .open = open_stage,	   .observe_sample = observe_sample,
	.end_pass = end_pass,	   .end_round = end_round, .restart = restart,
	.destroy = destroy,
};
