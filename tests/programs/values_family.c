/*
 * Calls `work` from threads, a forked child and a child that calls exec, each with its own tag, and a
 *plugin's function from a library that is loaded twice. It checks that fork, threads, signals and stopping
 *work.
 *
 *	values_family PLUGIN COUNT PAUSE-MICROSECONDS
 *	values_family PLUGIN forever
 *
 * With -DPLUGIN it is the plugin.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

#ifdef PLUGIN
__attribute__((noipa)) void plugged(int tag)
{
	sink += tag;
}

__attribute__((constructor)) static void loaded(void)
{
	plugged(0);
}
#else
static long count, pause_length;
static volatile sig_atomic_t signals;

__attribute__((noipa)) void work(int tag)
{
	sink += tag;
}

static void repeat(void (*function)(int), int tag)
{
	for (long i = 0; i < count; i++) {
		function(tag);
		if (pause_length)
			usleep(pause_length);
	}
}

static void *run_thread(void *tag)
{
	repeat(work, (int)(long)tag);
	return NULL;
}

static void run_threads(long tag)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, run_thread, (void *)tag))
			errx(1, "pthread_create");
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void run_plugin(const char *path, int tag)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());

	void (*function)(int) = (void (*)(int))dlsym(library, "plugged");

	repeat(function, tag);
	dlclose(library);
	/* So that it cannot come back to the same place. */
	if (mmap((void *)((long)function & -4096L), 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	    MAP_FAILED)
		err(1, "mmap");
}

static void on_signal(int number)
{
	signals += number == SIGUSR1;
}

static void expect_exit(pid_t child, int code)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
	    WEXITSTATUS(status) != code)
		errx(1, "the child that should exit with %d did not", code);
}

static void run_children(char **argv)
{
	int status;
	pid_t child = fork();

	if (!child) {
		raise(SIGSTOP);
		run_threads(3);
		_exit(3);
	}
	if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status) || kill(child, SIGCONT))
		errx(1, "the child did not stop");
	expect_exit(child, 3);
	child = fork();
	if (!child) {
		execl(argv[0], argv[0], argv[1], argv[2], argv[3], "again", NULL);
		_exit(1);
	}
	expect_exit(child, 4);
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		count = 1L << 40;
		pause_length = 1000;
		run_threads(7);
	}
	if (argc < 4)
		return 2;
	count = strtol(argv[2], NULL, 10);
	pause_length = strtol(argv[3], NULL, 10);
	if (argc == 5) {
		run_threads(4);
		return 4;
	}
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	repeat(work, 1);
	run_threads(2);
	run_children(argv);
	run_plugin(argv[1], 5);
	run_plugin(argv[1], 6);
	printf("%d signal\n", signals);
	return 0;
}
#endif
