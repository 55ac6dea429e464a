/*
 * stacks MILLISECONDS PHASE...: spends that much CPU time in each phase, under a stack that is known and hard
 * to unwind in one way. The thread bears the phase's name meanwhile, so that a test can tell which stack a
 * sample should have without looking at it.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* After a call, it keeps the call from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static const char *phase;
static long milliseconds;
static volatile sig_atomic_t is_over, was_interrupted;
static volatile long sink;
static char other_stack[1 << 17];

static void finish(int signal_number)
{
	(void)signal_number;
	prctl(PR_SET_NAME, "between"); /* NOLINT(bugprone-signal-handler,cert-sig30-c): a plain system call */
	is_over = 1;
}

static FRAME void begin(void)
{
	struct itimerval timer = { .it_value = { milliseconds / 1000, milliseconds % 1000 * 1000 } };

	is_over = 0;
	setitimer(ITIMER_PROF, &timer, NULL);
	prctl(PR_SET_NAME, phase);
}

/* It has no frame: on aarch64 its return address never reaches the stack. */
static FRAME void leaf(void)
{
	while (!is_over)
		sink++;
}

static FRAME void work(void)
{
	begin();
	leaf();
	STAY();
}

static inline __attribute__((always_inline)) void inlined(void)
{
	work();
	sink++;
}

static FRAME void outer(void)
{
	volatile char padding[200];

	padding[0] = 1;
	inlined();
	sink += padding[0];
}

static FRAME void run_plain(void)
{
	outer();
	STAY();
}

static FRAME long tiny(long value)
{
	sink = value;
	return sink;
}

/* Nearly all prologue and epilogue. */
static FRAME long saver(long a, long b, long c, long d, long e)
{
	return tiny(a) + tiny(b) + a * b + c * d + e;
}

/* Its CFA rests on the frame pointer, which its callee saves, uses and pops. */
static FRAME void run_edges(void)
{
	volatile char *room = alloca(16 + (sink & 15));

	for (begin(); !is_over;)
		room[0] = (char)saver(1, 2, 3, 4, 5);
}

static FRAME void handler(int signal_number)
{
	(void)signal_number;
	work();
	was_interrupted = 1;
}

static FRAME void interrupted(void)
{
	while (!was_interrupted)
		sink++;
}

/* The timer counts time in user mode, of which nearly all is spent in `interrupted` once it is set. */
static inline __attribute__((always_inline)) void await_signal(int flags)
{
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	was_interrupted = 0;
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL);
	interrupted();
	STAY();
}

static FRAME void run_signal(void)
{
	await_signal(0);
}

static FRAME void run_altstack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	await_signal(SA_ONSTACK);
}

/* Needs -fno-builtin. */
static FRAME void run_plt(void)
{
	for (begin(); !is_over;)
		sink = labs(labs(labs(labs(sink))));
}

static FRAME void run_vdso(void)
{
	struct timespec now;

	for (begin(); !is_over;)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* gcc on x86-64 describes a realigned frame of variable size with expressions. */
static FRAME void run_realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *room = alloca(16 + (sink & 15));

	aligned[0] = room[0] = 1;
	work();
	__asm__ volatile("" ::"r"(aligned), "r"(room) : "memory");
}

static FRAME void *in_thread(void *argument)
{
	work();
	return argument;
}

static FRAME void run_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
}

static FRAME void in_context(void)
{
	work();
	STAY();
}

static FRAME void run_context(void)
{
	static ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	there.uc_link = &here;
	makecontext(&there, in_context, 0);
	swapcontext(&here, &there);
}

static FRAME void recurse(int depth)
{
	char padding[1000];

	if (depth > 1)
		recurse(depth - 1);
	else
		work();
	__asm__ volatile("" ::"r"(padding) : "memory");
}

static FRAME void run_deep(void)
{
	recurse(80);
	STAY();
}

static FRAME __attribute__((noreturn)) void never_returns(void)
{
	work();
	exit(0);
}

/* The call is its last instruction, so the return address lies outside it. */
static FRAME void run_last(void)
{
	never_returns();
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} phases[] = { { "plain", run_plain },	   { "edges", run_edges },
		       { "signal", run_signal },   { "altstack", run_altstack },
		       { "plt", run_plt },	   { "vdso", run_vdso },
		       { "thread", run_thread },   { "realigned", run_realigned },
		       { "context", run_context }, { "deep", run_deep },
		       { "last", run_last } };

	if (count < 3)
		return 2;
	milliseconds = strtol(arguments[1], NULL, 10);
	signal(SIGPROF, finish);
	for (int i = 2; i < count; i++) {
		phase = arguments[i];
		for (size_t j = 0; j < sizeof(phases) / sizeof(phases[0]); j++)
			if (!strcmp(phase, phases[j].name))
				phases[j].run();
	}
	return 0;
}
