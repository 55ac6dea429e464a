/* Calls that end in every way, with known results and durations. The first argument chooses the scene. */
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

enum {
	WORKERS = 4,
	SLOW_TENANT = 17,
	TENANTS = 40,
	MAX_TIMES = 1000
};

static volatile long sink;
static jmp_buf escape;
static uint64_t times[MAX_TIMES];
static long rounds, fast_work;

static inline __attribute__((always_inline)) uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static inline __attribute__((always_inline)) uint64_t spin(uint64_t nanoseconds)
{
	uint64_t start = now(), end;

	while ((end = now()) - start < nanoseconds)
		sink++;
	return end - start;
}

KEPT int timed(int round)
{
	times[round] = spin(200000);
	return round % 4 ? 1 : -1;
}

KEPT long depth(long levels)
{
	long below = levels ? depth(levels - 1) : -1;

	sink = below;
	return sink + 1;
}

KEPT int triple(int number)
{
	sink = number;
	return 3 * (int)sink;
}

KEPT int tail(int number)
{
	sink = number;
	return triple(number + 1);
}

static int (*volatile through)(int) = triple;

KEPT int tail_through_pointer(int number)
{
	sink = number;
	return through(number + 1);
}

/* It returns ten times its argument, from 0 to 5, by one of six instructions. */
int many_exits(int way);
#ifdef __x86_64__
__asm__(".text\n.globl many_exits\n.type many_exits, @function\nmany_exits:\n.cfi_startproc\n"
	".irp way,0,1,2,3,4\ncmp $\\way, %edi\njne 1f\nmov $10*\\way, %eax\nret\n1:\n.endr\n"
	"mov $50, %eax\nret\n.cfi_endproc\n.size many_exits, .-many_exits\n");
#endif

KEPT int jumper(int round)
{
	if (round % 4 == 0)
		longjmp(escape, 1);
	return 7;
}

KEPT int jumper_through_pointer(int round)
{
	if (round % 4 == 0)
		longjmp(escape, 1);
	return through(2);
}

KEPT static void jump_once(int (*function)(int), int round)
{
	if (!setjmp(escape))
		function(round);
	sink++;
}

KEPT static void wait_for_quota(void)
{
	nanosleep(&(struct timespec){ 0, 6000000 }, NULL);
	sink++;
}

KEPT static void parse(void)
{
	spin(fast_work);
	sink++;
}

struct request {
	long id;
	int tenant, size;
};

KEPT int handle(int tenant, int size, const struct request *request)
{
	parse();
	if (tenant == SLOW_TENANT)
		wait_for_quota();
	sink = request->id + size;
	return 200;
}

KEPT int handle_request(const struct request *request)
{
	int status = handle(request->tenant, request->size, request);

	sink++;
	return status;
}

KEPT static void between_requests(void)
{
	spin(fast_work);
	sink++;
}

KEPT static void *serve(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		struct request request = { i, (int)(i % TENANTS), (int)(i % 7) };

		sink = handle_request(&request);
		between_requests();
	}
	return unused;
}

static void run_server(int threads)
{
	pthread_t workers[WORKERS];

	for (int i = 0; i < threads; i++)
		pthread_create(&workers[i], NULL, serve, NULL);
	for (int i = 0; i < threads; i++)
		pthread_join(workers[i], NULL);
}

static void run_round(const char *scene, int round)
{
	if (!strcmp(scene, "timed")) {
		sink = timed(round % MAX_TIMES);
		return;
	}
	sink = depth(5);
	sink = tail(round % 2);
	sink = triple(100);
	sink = tail_through_pointer(round % 2);
	sink = many_exits(round % 6);
	jump_once(jumper, round);
	jump_once(jumper_through_pointer, round);
}

/* SCENE ROUNDS, and for the server: THREADS NANOSECONDS. */
int main(int count, char **arguments)
{
	rounds = strtol(arguments[2], NULL, 10);
	if (count > 4) {
		fast_work = strtol(arguments[4], NULL, 10);
		run_server((int)strtol(arguments[3], NULL, 10));
		return 0;
	}
	for (int round = 0; round < rounds; round++)
		run_round(arguments[1], round);
	for (int i = 0; i < MAX_TIMES && times[i]; i++)
		fprintf(stderr, "took %llu\n", (unsigned long long)times[i]);
	return 0;
}
