/* Critical paths of timelines that are drawn as text, with a character for each tick. */
#include "../helpers/unit.h"
#include "timeline/critical_path.h"

enum {
	ORIGIN = 1000000000,
	TICK = 1000000,
	SHORT_TICK = 100000
};

/*
 * `#` runs, `.` is runnable and `?` is lost. A wait is a row of one letter: Mutex, Condition, Sleep, Pipe,
 * Network, Join, Gil, sIgnal or Unknown. If it ends in a digit, that thread woke it. `!` after the last tick
 * is an exit.
 */
struct drawn {
	const char *ticks;
	int32_t pid, parent; /* threads are numbered from 1; a pid of 0 stands for 1 */
	uint8_t flags; /* of its waits */
	bool lacks_wakers; /* of the first thread: the recording is an ordinary user's */
};

struct world {
	struct thread_states states;
	struct wakers wakers;
	struct critical_path path;
};

static void world_free(struct world *world)
{
	critical_path_free(&world->path);
	wakers_free(&world->wakers);
	thread_states_free(&world->states);
}

static struct stretch stretch_of(char letter, uint8_t flags)
{
	static const char letters[] = "mcspnjgiu";
	static const uint8_t kinds[] = { WAIT_LOCK,  WAIT_LOCK, WAIT_SLEEP,  WAIT_PIPE,	  WAIT_NETWORK,
					 WAIT_CHILD, WAIT_GIL,	WAIT_SIGNAL, WAIT_UNKNOWN };

	if (!strchr(letters, letter))
		return (struct stretch){ .state = letter == '#'	  ? THREAD_RUNNING
						  : letter == '.' ? THREAD_RUNNABLE
								  : THREAD_UNKNOWN };
	return (struct stretch){ .state = THREAD_BLOCKED,
				 kinds[strchr(letters, letter) - letters],
				 STRETCH_CAUGHT | flags | (letter == 'm' ? STRETCH_EXCLUSIVE : 0) };
}

static void add_thread(struct world *world, int32_t tid, const struct drawn *drawn, uint64_t tick,
		       bool has_wakers)
{
	const char *ticks = drawn->ticks;
	struct stretch stretches[100];
	size_t count = 0, at = strspn(ticks, " ");

	while (ticks[at] && ticks[at] != '!') {
		struct stretch *stretch = &stretches[count++];

		*stretch = stretch_of(ticks[at], drawn->flags);
		stretch->start = ORIGIN + at * tick;
		at += strspn(ticks + at, (char[]){ ticks[at], 0 });
		if (ticks[at] >= '1' && ticks[at] <= '9')
			stretch->waker = ticks[at++] - '0';
		stretch->end = ORIGIN + at * tick;
	}

	struct thread_states_chunk head = { .pid = drawn->pid ?: 1,
					    tid,
					    drawn->parent,
					    (has_wakers ? STATES_HAVE_WAKERS : 0) |
						    (drawn->parent ? STATES_FROM_BIRTH : 0) |
						    (ticks[at] ? STATES_TO_EXIT : 0) };

	assert_ok(thread_states_add(&world->states, &head, stretches, count));
}

static void draw(struct world *world, uint64_t tick, const struct drawn *threads)
{
	for (int i = 0; threads[i].ticks; i++)
		add_thread(world, i + 1, &threads[i], tick, !threads->lacks_wakers);
	assert_ok(wakers_find(&world->wakers, &world->states));
}

static int32_t default_thread(const struct drawn *threads)
{
	CLEANUP(world_free) struct world world = { 0 };

	draw(&world, TICK, threads);
	return critical_path_default_thread(&world.wakers)->tid;
}

/* `wanted` has the thread of the first one's path at each tick, and spaces outside the time to look at. */
static void check(uint64_t tick, const struct drawn *threads, const char *wanted)
{
	CLEANUP(world_free) struct world world = { 0 };
	size_t first = strspn(wanted, " "), at = first;
	uint64_t lost = 0;
	char found[200] = { 0 };

	draw(&world, tick, threads);
	assert_ptr_equal(critical_path_default_thread(&world.wakers), world.states.lives.items);
	assert_ok(critical_path_find(&world.path, &world.wakers, world.states.lives.items,
				     ORIGIN + first * tick, ORIGIN + strlen(wanted) * tick));
	memset(found, ' ', first);
	vector_for_each(span, &world.path.spans) {
		assert_int_equal(span->start, ORIGIN + at * tick);
		for (; ORIGIN + at * tick < span->end; at++) {
			found[at] = (char)('0' + span->life->tid);
			lost += threads[0].ticks[at] == '?' ? tick : 0;
		}
	}
	assert_string_equal(found, wanted);
	assert_int_equal(world.path.unknown, lost);
}

#define THREADS(...) ((const struct drawn[]){ __VA_ARGS__, { 0 } })

/* clang-format off */
TEST(a_holder_has_the_time_of_the_wait_and_no_more)
{
	check(TICK, THREADS({ "####mmm2####mmm2##" },
			    { "sss#sss#sss#sss#ss" },
			    { "##################" },
			    { "cccccccccccccccccc" }),
			      "111122221111222211");
}

TEST(a_chain_is_followed_to_its_far_end)
{
	check(TICK, THREADS({ "##mmmmmmmmm2.#" },
			    { "#####mmm3.####" },
			    { "####ssss######" }),
			      "11222333322211");
}

TEST(a_chosen_time_may_end_inside_a_wait)
{
	check(TICK, THREADS({ "####mmmmmm2##" },
			    { "#############" }),
			      "  11222");
}

TEST(a_slow_stage_also_has_the_time_in_which_the_next_one_works)
{
	check(TICK, THREADS({ "pppp2##pp2##pp2##" },
			    { "###############ss", 2 }),
			      "22222222222222211");
	check(TICK, THREADS({ "cccc2##cc2##cc2##" },
			    { "ssss#ssss#ssss#ss" }),
			      "22222222222222211");
}

TEST(the_holder_of_a_lock_that_is_a_condition_is_idle_between_its_turns)
{
	check(TICK, THREADS({ "#####ccc2#####ccc2#" },
			    { "ssss#sss#ssss#sss#s" }),
			      "1111122221111222221");
}

TEST(make_waits_for_its_long_chain_and_not_for_the_jobs_beside_it)
{
	check(TICK, THREADS({ "##jjjjjjjjjj#jj#jjjjjj#!" },
			    { " ##############!", 2, 1 },
			    { "  ##########!", 3, 1 },
			    { "             ####!", 4, 1 },
			    { "                #####!", 5, 1 }),
			      "12222222222222215555511");
}

TEST(a_thread_that_is_told_to_stop_has_only_the_time_that_it_takes_to)
{
	check(TICK, THREADS({ "#jjjjjjjjjjjjjjjjjjjjjjjjjjjjjjjjjj#jj#jj#!" },
			    { " ##################################!", 1, 1 },
			    { " #####################################!", 1, 1 },
			    { " sss#sss#sss#sss#sss#sss#sss#sss#sss#sss#!", 1, 1 }),
			      "122222222222222222222222222222222221331441");
}

TEST(the_longer_of_two_joined_threads_has_all_their_time)
{
	check(TICK, THREADS({ "#jjjj#jjjjjj#!" },
			    { " ####!", 1, 1 },
			    { " ###sss#####!", 1, 1 }),
			      "1333333333331");
	/* It is only a little longer, and computes or sleeps. */
	check(TICK, THREADS({ "#jjjjjjjjjjjjjjjj#jj#!" },
			    { " ################!", 1, 1 },
			    { " ###################!", 1, 1 }),
			      "133333333333333333331");
	check(TICK, THREADS({ "#jjjjjjjjjjjjjjjj#jj#!" },
			    { " sssssssssssssss#!", 1, 1 },
			    { " ssssssssssssssssss#!", 1, 1 }),
			      "133333333333333333331");
}

TEST(a_join_that_seems_to_end_early_is_still_for_the_exit)
{
	check(TICK, THREADS({ "#jjjjjjjj...#!" },
			    { " ssssssss##!", 1, 1 }),
			      "1222222221111");
	/* Another thread has ended long before, or ends later. */
	check(TICK, THREADS({ "#jjjjjjjj...#!" },
			    { " ####!", 1, 1 },
			    { " ssssssss#!", 1, 1 }),
			      "1333333331111");
	check(TICK, THREADS({ "#jjjjjjjj...#!" },
			    { " ssssss#!", 1, 1 },
			    { " ###########!", 1, 1 }),
			      "1222222211111");
	/* A short sleep is not for a thread that exits while the sleeper waits for its CPU. */
	check(TICK, THREADS({ "#####uu...#!" },
			    { " #########!", 1, 1 }),
			      "11111111111");
}

TEST(a_join_that_was_read_is_for_its_thread_whoever_else_exits)
{
	check(TICK, THREADS({ "#jjjjjjjj2#!" },
			    { " ssssss#!", 1, 1 },
			    { "        ##!", 1, 1 }),
			      "12222222111");
	check(TICK, THREADS({ "########jj2..#!" },
			    { " ssssssssssss!", 1, 1 }),
			      "12222222222111");
}

TEST(the_exit_of_a_process_is_its_main_threads_and_not_that_of_the_last_to_be_killed)
{
	check(TICK, THREADS({ "#jjjjjjjjj#!" },
			    { " #ssssss#!", 2, 1 },
			    { "  ccccccc#!", 2, 2 }),
			      "12222222211");
}

TEST(a_pipe_that_is_closed_just_before_the_exit_leads_to_its_writer)
{
	check(TICK, THREADS({ "#pppppppp###!", .lacks_wakers = true },
			    { " sssssss#..#!", 2, 1 }),
			      "122222222111");
	/* The wake-up would have been recorded; or it was asleep then; or it went on for long. */
	check(TICK, THREADS({ "#pppppppp###!" },
			    { " sssssss#..#!", 2, 1 }),
			      "111111111111");
	check(TICK, THREADS({ "#pppppppp###!", .lacks_wakers = true },
			    { " sssssssss#!", 2, 1 }),
			      "111111111111");
	check(TICK, THREADS({ "#pppppppp######!", .lacks_wakers = true },
			    { " ssssss#######!", 2, 1 }),
			      "111111111111111");
}

TEST(a_child_that_has_worked_long_may_take_long_to_be_torn_down)
{
	check(10UL * TICK, THREADS({ "#uuuuuuuuuuuuuu#!" },
				   { " #########!", 2, 1 }),
				     "1222222222111111");
	check(10UL * TICK, THREADS({ "#uuuuuuuuuuuuuu#!" },
				   { " ssssssss#!", 2, 1 }),
				     "1111111111111111");
	check(10UL * TICK, THREADS({ "#iiiiiiiiiiiiii#!" },
				   { " ssssssss#!", 2, 1 }),
				     "1222222222111111");
}

TEST(the_exit_of_a_child_ends_a_wait_for_its_socket)
{
	check(TICK, THREADS({ "#nnnnnnn#!" },
			    { " sssss#!", 2, 1 }),
			      "122222211");
}

TEST(a_wait_that_was_not_read_is_not_taken_for_the_join_of_a_long_job)
{
	check(SHORT_TICK, THREADS({ "##################uu#!" },
				  { " ssssssssssssssssss#!", 1, 1 }),
				    "111111111111111111221");
}

TEST(a_stage_that_is_only_a_little_slower_has_all_the_time)
{
	check(TICK, THREADS({ "pp2##############pp2##############pp2#" },
			    { "######################################", 2 }),
			      "22222222222222222222222222222222222221");
	/* Once the waiter also meets it at the queue's mutex. */
	check(TICK, THREADS({ "cc2#m2###########cc2##############cc2#" },
			    { "######################################" }),
			      "22222222222222222222222222222222222221");
}

TEST(short_waits_for_a_busy_server_or_of_varying_length_are_not_those_of_a_stage)
{
	check(TICK, THREADS({ "nn2##############nn2##############nn2#" },
			    { "######################################", 2 }),
			      "22211111111111111222111111111111112221");
	check(TICK, THREADS({ "c2##################ccc2#" },
			    { "#########################" }),
			      "2211111111111111111122221");
}

TEST(the_path_of_a_server_is_that_of_its_busiest_worker)
{
	assert_int_equal(default_thread(THREADS({ "nnnnnnnn" }, { "#nnnn#nn", 2 }, { "##nn###n", 3 })), 3);
	assert_int_equal(default_thread(THREADS({ "jjjjjjjj" }, { "##nn###n" })), 2);
	assert_int_equal(default_thread(THREADS({ "nnnnnnnn" }, { "########" })), 1);
	assert_int_equal(default_thread(THREADS({ "mmmmmmmm" }, { "########", 2 })), 1);
	assert_int_equal(default_thread(THREADS({ "nnnnnnnn!" }, { "########", 2 })), 1);
}

TEST(an_exit_ends_neither_a_sleep_nor_the_wait_of_a_stranger)
{
	check(TICK, THREADS({ "#sssss#" },
			    { " #####!", 2, 1 }),
			      "1111111");
	check(TICK, THREADS({ "#jjjjj#" },
			    { "#######", 2 },
			    { " #####!", 3, 2 }),
			      "1111111");
}

TEST(a_soft_interrupt_is_a_threads_doing_only_for_a_packet)
{
	check(TICK, THREADS({ "#ssss2#nnn2#", .flags = STRETCH_WOKEN_IN_SOFTIRQ },
			    { "############", 2 }),
			      "111111122221");
}

TEST(a_wait_for_the_gil_is_for_its_holder_and_not_for_a_thread_that_runs_without_it)
{
	check(SHORT_TICK, THREADS({ "#sssss#gggggggg#u3####" },
				  { "######################" },
				  { "######################" }),
				    "1111111333333331331111");
	/* The waiter does not block a second time. */
	check(SHORT_TICK, THREADS({ "#gggggggg########" },
				  { "#################" },
				  { "##########u1#gggg" }),
				    "13333333311111111");
	/* The holder blocks at only one of the hand-overs. */
	check(SHORT_TICK, THREADS({ "#gggg########gggg########" },
				  { "#########################" },
				  { "#####........#####u1#gggg" }),
				    "1333311111111333311111111");
	/* The holder is slow to let go. */
	check(SHORT_TICK, THREADS({ "#gggggg#gggggg#gggg2###" },
				  { "####################ggg" }),
				    "12222221222222122222111");
	/* The thread that hands it over was itself a waiter before. */
	check(SHORT_TICK, THREADS({ "#gggggg#gggggg#g2###" },
				  { "ggggggg3#########ggg" },
				  { "########gggggggggggg" }),
				    "13333331222222122111");
}

TEST(a_wait_without_a_stack_is_for_the_gil_if_only_those_have_its_length)
{
	check(SHORT_TICK, THREADS({ "#gggggg#u2#uuu#uuuuuu#u2#" },
				  { "#########################" }),
				    "1222222122111112222221221");
	check(SHORT_TICK, THREADS({ "#gggggg#u2#ssssss#uuuuuu#u2#" },
				  { "############################" }),
				    "1222222122111111111111111221");
}

TEST(any_other_timed_wait_is_a_sleep)
{
	check(SHORT_TICK, THREADS({ "#cccccccc#m2########" },
				  { "####################" }),
				    "11111111112211111111");
	check(SHORT_TICK, THREADS({ "#cccccccccccccccc#cccccc#c2###" },
				  { "###########################ccc" }),
				    "111111111111111111111111122111");
}

TEST(no_chain_goes_on_across_lost_records)
{
	check(TICK, THREADS({ "#jjjj???jjjjj#!" },
			    { " ####???#####!", 2, 1 }),
			      "11111222222221");
	check(TICK, THREADS({ "#jjjj???####" },
			    { " ###!", 2, 1 }),
			      "111111111111");
}

TEST(wakers_in_a_circle_still_give_a_whole_path)
{
	check(TICK, THREADS({ "#mmm2#" },
			    { "#mmm1#" }),
			      "111111");
	check(TICK, THREADS({ "#mmmm2#" },
			    { "    ###", 2 }),
			      "1111221");
}
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_holder_has_the_time_of_the_wait_and_no_more),
		cmocka_unit_test(a_chain_is_followed_to_its_far_end),
		cmocka_unit_test(a_chosen_time_may_end_inside_a_wait),
		cmocka_unit_test(a_slow_stage_also_has_the_time_in_which_the_next_one_works),
		cmocka_unit_test(the_holder_of_a_lock_that_is_a_condition_is_idle_between_its_turns),
		cmocka_unit_test(make_waits_for_its_long_chain_and_not_for_the_jobs_beside_it),
		cmocka_unit_test(a_thread_that_is_told_to_stop_has_only_the_time_that_it_takes_to),
		cmocka_unit_test(the_longer_of_two_joined_threads_has_all_their_time),
		cmocka_unit_test(a_join_that_seems_to_end_early_is_still_for_the_exit),
		cmocka_unit_test(a_join_that_was_read_is_for_its_thread_whoever_else_exits),
		cmocka_unit_test(
			the_exit_of_a_process_is_its_main_threads_and_not_that_of_the_last_to_be_killed),
		cmocka_unit_test(a_pipe_that_is_closed_just_before_the_exit_leads_to_its_writer),
		cmocka_unit_test(a_child_that_has_worked_long_may_take_long_to_be_torn_down),
		cmocka_unit_test(the_exit_of_a_child_ends_a_wait_for_its_socket),
		cmocka_unit_test(a_wait_that_was_not_read_is_not_taken_for_the_join_of_a_long_job),
		cmocka_unit_test(a_stage_that_is_only_a_little_slower_has_all_the_time),
		cmocka_unit_test(short_waits_for_a_busy_server_or_of_varying_length_are_not_those_of_a_stage),
		cmocka_unit_test(the_path_of_a_server_is_that_of_its_busiest_worker),
		cmocka_unit_test(an_exit_ends_neither_a_sleep_nor_the_wait_of_a_stranger),
		cmocka_unit_test(a_soft_interrupt_is_a_threads_doing_only_for_a_packet),
		cmocka_unit_test(
			a_wait_for_the_gil_is_for_its_holder_and_not_for_a_thread_that_runs_without_it),
		cmocka_unit_test(a_wait_without_a_stack_is_for_the_gil_if_only_those_have_its_length),
		cmocka_unit_test(any_other_timed_wait_is_a_sleep),
		cmocka_unit_test(no_chain_goes_on_across_lost_records),
		cmocka_unit_test(wakers_in_a_circle_still_give_a_whole_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
