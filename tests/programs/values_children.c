/*
 * Starts short children one after another. Each calls `work` five times at once, and ends.
 *
 *	values_children fork|exec|nested|traced COUNT
 *
 * It first prints a line and reads its input to the end. `nested` forks a child that does as `exec`, and
 * with `traced` each child that called exec traces a thread of its own, as LeakSanitizer does.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CALLS = 5,
	PAUSE_MICROSECONDS = 6000
};

static volatile long sink;

__attribute__((noipa)) void work(int tag)
{
	sink += tag;
}

static void call(int tag)
{
	for (int i = 0; i < CALLS; i++)
		work(tag);
}

static void await(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child || status)
		errx(1, "a child failed");
}

static void be_traced(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

	pid_t child = fork();

	if (!child)
		_exit(ptrace(PTRACE_SEIZE, getppid(), NULL, NULL) != 0);
	await(child);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "child")) {
		call(2);
		if (!strcmp(argv[2], "traced"))
			be_traced();
		return 0;
	}
	if (write(STDERR_FILENO, "ready\n", 6) != 6)
		return 1;
	while (getchar() != EOF)
		continue;

	pid_t middle = strcmp(argv[1], "nested") != 0 ? 0 : fork();

	if (middle) {
		await(middle);
		return 0;
	}
	for (long left = strtol(argv[2], NULL, 10); left--; usleep(PAUSE_MICROSECONDS)) {
		pid_t child = fork();

		if (!child && strcmp(argv[1], "fork") != 0)
			_exit(execl(argv[0], argv[0], "child", argv[1], NULL));
		if (!child) {
			call(1);
			_exit(0);
		}
		await(child);
	}
	return 0;
}
