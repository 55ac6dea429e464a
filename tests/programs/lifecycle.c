/*
 * Tasks that fork, exec, rename themselves and outlive their main thread.
 *
 *	lifecycle fork ALPHA BETA	the child runs the plugin ALPHA while the parent runs BETA in its
 *place lifecycle exec PROGRAM
 *	lifecycle orphan ALPHA		a thread loads and runs ALPHA after the main thread has exited
 *	lifecycle rename
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu_time.h"

enum {
	MILLISECONDS = 80
};

SPINNER(first_work)
SPINNER(second_work)
SPINNER(thread_work)

struct plugin {
	void *handle;
	void (*work)(long milliseconds);
};

static struct plugin load(const char *path, const char *name)
{
	struct plugin plugin = { .handle = dlopen(path, RTLD_NOW) };

	plugin.work = plugin.handle ? dlsym(plugin.handle, name) : NULL;
	if (!plugin.work)
		errx(1, "%s", dlerror());
	return plugin;
}

static void fork_and_replace(const char *alpha_path, const char *beta_path)
{
	struct plugin alpha = load(alpha_path, "alpha");
	int gate[2];
	char byte;

	if (pipe(gate))
		err(1, "pipe");
	if (!fork()) {
		prctl(PR_SET_NAME, "child");
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0)
			alpha.work(MILLISECONDS);
		_exit(0);
	}
	dlclose(alpha.handle);

	struct plugin beta = load(beta_path, "beta");

	puts(beta.work == alpha.work ? "same address" : "another address");
	close(gate[1]);
	beta.work(MILLISECONDS);
	wait(NULL);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static pthread_t main_thread;

static void *outlive_main(void *alpha_path)
{
	pthread_join(main_thread, NULL);
	thread_work(MILLISECONDS);
	load(alpha_path, "alpha").work(MILLISECONDS);
	return NULL;
}

static void *work_then_rename(void *name)
{
	thread_work(MILLISECONDS);
	prctl(PR_SET_NAME, name);
	return NULL;
}

static void rename_tasks(void)
{
	first_work(MILLISECONDS);
	prctl(PR_SET_NAME, "new name");
	pthread_join(start(work_then_rename, "worker"), NULL);
	second_work(MILLISECONDS);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "fork")) {
		fork_and_replace(argv[2], argv[3]);
	} else if (argc == 3 && !strcmp(argv[1], "exec")) {
		first_work(MILLISECONDS);
		execv(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	} else if (argc == 3 && !strcmp(argv[1], "orphan")) {
		main_thread = pthread_self();
		start(outlive_main, argv[2]);
		pthread_exit(NULL);
	} else if (argc == 2 && !strcmp(argv[1], "rename")) {
		rename_tasks();
	} else {
		errx(2, "unknown scenario");
	}
	return 0;
}
