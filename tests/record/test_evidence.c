/*
 * The two checks that a thread stood still: in its CPU's ring buffer, and against the switches of all CPUs.
 */
#include "helpers/unit.h"

#include "record/managed/candidates.h"
#include "record/managed/evidence.h"

enum {
	TID = 7,
	SET_ID = 99,
	SAMPLED = 1000000,
	RELEASED = SAMPLED + 40000,
	OUT = PERF_RECORD_MISC_SWITCH_OUT,
	PREEMPTED = OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
};

struct fake_ring {
	struct perf_event_mmap_page control;
	uint64_t words[64];
};

static void put(struct fake_ring *fake, uint32_t type, uint16_t misc, const uint64_t body[4])
{
	struct perf_event_header header = { type, misc, 5 * sizeof(uint64_t) };
	uint64_t words[5];

	memcpy(mempcpy(words, &header, sizeof(header)), body, 4 * sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++, fake->control.data_head += sizeof(uint64_t))
		fake->words[fake->control.data_head / sizeof(uint64_t) % ARRAY_SIZE(fake->words)] = words[i];
}

struct step {
	uint16_t misc;
	int32_t tid;
	uint64_t delay;
};

/* Whether a sample in that mode is walked, after those switches. Its record lies across the ring buffer's
 * end. */
static bool is_walked(uint8_t mode, enum wakeup_effect effect, const struct step *steps)
{
	struct fake_ring fake = { .control = { .data_head = 61 * 8UL, .data_tail = 61 * 8UL } };
	struct ring ring = { &fake.control, (const uint8_t *)fake.words, sizeof(fake.words) };
	struct stage_context context = { 0 };
	struct event event = { 0 };
	struct candidates found;
	uint64_t position = fake.control.data_tail;

	put(&fake, PERF_RECORD_SAMPLE, mode, (uint64_t[]){ SET_ID, 0, (uint64_t)TID << 32, SAMPLED });
	for (; steps->tid; steps++)
		put(&fake, PERF_RECORD_SWITCH, steps->misc,
		    (uint64_t[]){ (uint64_t)steps->tid << 32, SAMPLED + steps->delay, 0, SET_ID });
	candidates_find(&found, &(struct event_sets){ &context }, &ring, &position);
	assert_int_equal(position, fake.control.data_head);
	return found.count == 1 && found.items[0].switched &&
	       candidate_stopped_in_time(found.items, &(struct sample){ &event, mode }, 1, effect);
}

#define STEPS(...) ((const struct step[]){ __VA_ARGS__, { 0 } })

static void only_a_prompt_switch_gets_a_walk(void **state)
{
	const uint8_t user = PERF_RECORD_MISC_USER, kernel = PERF_RECORD_MISC_KERNEL;

	(void)state;
	assert_true(is_walked(user, WAKEUP_UNCERTAIN, STEPS({ PREEMPTED, TID, 20000 })));
	assert_true(
		is_walked(user, WAKEUP_UNCERTAIN, STEPS({ PREEMPTED, TID, 20000 }, { 0, TID + 1, 21000 })));
	assert_false(is_walked(user, WAKEUP_UNCERTAIN, STEPS({ PREEMPTED, TID + 1, 20000 })));
	assert_false(is_walked(user, WAKEUP_UNCERTAIN, STEPS({ PREEMPTED, TID, 80000 })));
	assert_true(is_walked(user, WAKEUP_PROMPT, STEPS({ PREEMPTED, TID, 80000 })));
	assert_false(is_walked(user, WAKEUP_PROMPT, STEPS({ OUT, TID, 20000 })));
	assert_false(is_walked(user, WAKEUP_NONE, STEPS({ PREEMPTED, TID, 20000 })));
	assert_true(is_walked(kernel, WAKEUP_NONE, STEPS({ OUT, TID, 20000 })));
	assert_true(is_walked(kernel, WAKEUP_UNCERTAIN, STEPS({ OUT, TID, 20000 })));
	assert_false(is_walked(kernel, WAKEUP_PROMPT, STEPS({ OUT, TID, 80000 })));
	assert_false(
		is_walked(user, WAKEUP_PROMPT,
			  STEPS({ PREEMPTED, TID, 20000 }, { 0, TID, 25000 }, { PREEMPTED, TID, 30000 })));
}

/* The reader fell asleep a millisecond before SAMPLED, and runs again 100 µs after it. */
static enum wakeup_effect effect_of(uint64_t delay, uint64_t runs, bool is_real_time, uint64_t sampled)
{
	struct wakeup wakeup = { .is_real_time = is_real_time, .slept = 1, SAMPLED + 100000, delay, runs };

	return wakeup_effect_of(&wakeup, sampled, sampled + 40000);
}

static void the_readers_own_delay_tells_a_slow_interrupt_from_a_thread_that_ran_on(void **state)
{
	(void)state;
	assert_int_equal(effect_of(0, 1, false, SAMPLED), WAKEUP_PROMPT);
	assert_int_equal(effect_of(60000, 1, false, SAMPLED), WAKEUP_UNCERTAIN);
	assert_int_equal(effect_of(80000, 1, false, SAMPLED), WAKEUP_NONE);
	assert_int_equal(effect_of(900000, 1, false, SAMPLED), WAKEUP_NONE);
	assert_int_equal(effect_of(0, 2, false, SAMPLED), WAKEUP_UNCERTAIN);
	assert_int_equal(effect_of(0, 0, false, SAMPLED), WAKEUP_UNCERTAIN);
	assert_int_equal(effect_of(0, 0, true, SAMPLED), WAKEUP_PROMPT);
	assert_int_equal(effect_of(0, 0, true, 0), WAKEUP_NONE);
	assert_int_equal(effect_of(0, 0, true, 2UL * SAMPLED), WAKEUP_NONE);
}

static bool is_vouched_for(int32_t switched_tid, uint64_t switched, uint64_t pass_started, uint64_t gap_end)
{
	CLEANUP(evidence_free) struct evidence evidence = { 0 };
	struct managed_reading *reading = malloc(sizeof(*reading));

	assert_true(reading && vector_push(&evidence.readings, reading));
	*reading = (struct managed_reading){ SAMPLED, SET_ID, TID, RELEASED };
	assert_null(evidence_add_switch(&evidence, TID, RELEASED + 500));
	assert_null(evidence_add_switch(&evidence, switched_tid, switched));
	assert_null(evidence_add_switch(&evidence, TID, SAMPLED - 500));
	assert_null(evidence_gather(&evidence, &(struct readers){ 0 }, pass_started, gap_end));
	evidence_forget(&evidence, SAMPLED);
	assert_null(
		evidence_vouch(&evidence, &(struct sample){ .tid = TID, .time = SAMPLED + 1, .id = SET_ID }));
	return evidence_vouch(&evidence, &(struct sample){ .tid = TID, .time = SAMPLED, .id = SET_ID });
}

static void a_run_on_any_cpu_voids_the_reading(void **state)
{
	(void)state;
	assert_true(is_vouched_for(TID + 1, RELEASED - 1, RELEASED + 1, 0));
	assert_false(is_vouched_for(TID, RELEASED - 1, RELEASED + 1, 0));
	assert_false(is_vouched_for(TID, SAMPLED + 1, RELEASED + 1, 0));
}

static void switches_that_may_be_missing_void_the_reading(void **state)
{
	(void)state;
	assert_false(is_vouched_for(TID + 1, SAMPLED, RELEASED - 1, 0));
	assert_false(is_vouched_for(TID + 1, SAMPLED, RELEASED + 1, RELEASED));
	assert_true(is_vouched_for(TID + 1, SAMPLED, RELEASED + 1, SAMPLED - 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_prompt_switch_gets_a_walk),
		cmocka_unit_test(the_readers_own_delay_tells_a_slow_interrupt_from_a_thread_that_ran_on),
		cmocka_unit_test(a_run_on_any_cpu_voids_the_reading),
		cmocka_unit_test(switches_that_may_be_missing_void_the_reading),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
