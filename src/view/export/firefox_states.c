#include "view/export/firefox_states.h"

#include "base/text.h"
#include "view/export/firefox_meta.h"

enum {
	PHASE_INTERVAL = 1
};

struct marker {
	uint64_t start, end;
	uint32_t name, category;
};

static void put_wait(struct firefox_states *states, struct firefox_tables *tables,
		     const struct thread_life *life, const struct stretch *wait)
{
	const struct wall_times *wall = states->segments.times;
	const struct thread_life *waker = wakers_waker(wall->wakers, life, wait);
	uint32_t entry = wall_times_entry_of(wall, life, wait);
	uint32_t listed = entry == NO_ID ? NO_ID : tables->list->stack_numbers.items[entry];
	uint32_t stack = listed == NO_ID ? NO_ID : tables->stack_rows[listed];
	struct wall_class class =
		stack != NO_ID ? wall_class_of(wall->profile, &wall->profile->entries.items[entry])
			       : (struct wall_class){ .wait_kind = wait->wait_kind, .origin = STACK_NONE };
	struct json *json = tables->json;
	char scratch[TASK_NAME_SIZE];

	json_object(json, NULL);
	json_text(json, "type", "Wait");
	json_text(json, "kind", wait_kind_name(class.wait_kind));
	if (class.object)
		json_display_text(json, "object", class.object);
	json_text(json, "origin", stack_origin_name(class.origin));
	if (waker) {
		struct buffer *name = json_string_begin(json, "waker");

		text_append(name,
			    task_name(task_names_thread(states->names, 0, waker->tid), waker->tid, scratch));
		buffer_printf(name, " (%d)", waker->tid);
		json_string_end(json);
	}
	if (class.origin != STACK_NONE) {
		json_object(json, "cause");
		firefox_put_millionths(json, "time", max_u64(wait->start, wall->start) - states->start);
		json_unsigned(json, "stack", stack);
		json_end(json);
	}
	json_end(json);
}

static void put_blend(struct json *json, const struct segment *segment)
{
	json_object(json, NULL);
	json_text(json, "type", "Blend");
	for (unsigned state = 0; state < THREAD_STATE_COUNT; state++)
		if (segment->times[false][state])
			firefox_put_millionths(json, thread_state_name(state), segment->times[false][state]);
	json_end(json);
}

/* Writes the column `data`, and keeps the others for later. */
static struct error *put_life(struct firefox_states *states, struct firefox_tables *tables,
			      const struct thread_life *life)
{
	static const char *const names[THREAD_STATE_COUNT] = { "Unknown", "Running", "Runnable", "Blocked" };
	static const uint32_t categories[THREAD_STATE_COUNT] = { 0, 0, FIREFOX_RUNNABLE, FIREFOX_BLOCKED };

	TRY(segments_cut(&states->segments, life));
	states->coarsest_grain = max_u64(states->coarsest_grain, states->segments.grain);
	vector_for_each(segment, &states->segments.all) {
		const struct stretch *stretch = segment->stretch;
		uint32_t name =
			firefox_tables_string(tables, stretch ? names[stretch->state] : "Short states");

		TRY_ALLOC(vector_push(&states->markers,
				      (struct marker){ segment->start - states->start,
						       segment->end - states->start, name,
						       stretch ? categories[stretch->state] : 0 }));
		if (!stretch)
			put_blend(tables->json, segment);
		else if (stretch->state == THREAD_BLOCKED)
			put_wait(states, tables, life, stretch);
		else
			json_null(tables->json, NULL);
	}
	return NULL;
}

struct error *firefox_put_states(struct firefox_states *states, struct firefox_tables *tables,
				 const struct profile_context *thread)
{
	static const char *const columns[] = { "startTime", "endTime", "name", "phase", "category" };
	const struct thread_states *all = thread ? states->segments.times->states : NULL;
	const u32_vector *lives = thread ? map_get(&all->lives_by_tid, &thread->tid) : NULL;
	struct json *json = tables->json;

	states->markers.count = 0;
	json_object(json, "markers");
	json_array(json, "data");
	for (size_t i = 0; lives && i < lives->count; i++)
		if (all->lives.items[lives->items[i]].pid == thread->pid)
			TRY(put_life(states, tables, &all->lives.items[lives->items[i]]));
	json_end(json);
	for (size_t column = 0; column < ARRAY_SIZE(columns); column++) {
		json_array(json, columns[column]);
		vector_for_each(marker, &states->markers) {
			const uint64_t cells[] = { marker->start, marker->end, marker->name, PHASE_INTERVAL,
						   marker->category };

			if (column < 2)
				firefox_put_millionths(json, NULL, cells[column]);
			else
				json_unsigned(json, NULL, cells[column]);
		}
		json_end(json);
	}
	json_unsigned(json, "length", states->markers.count);
	json_end(json);
	return NULL;
}

void firefox_states_free(struct firefox_states *states)
{
	segments_free(&states->segments);
	vector_free(&states->markers);
}
