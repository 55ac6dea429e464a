/*
 * swapping: replaces its code on command, on one CPU. It says "ready PID", and "done" after each line of
 *input:
 *
 *	load PATH NAME	unloads the plugin that it has, and loads another, which must get the same address
 *	work		spins in the plugin
 *	fork		a child spins in the plugin
 *	exec PATH	becomes another build of itself, which -DOWN=NAME tells apart
 *	exit
 *	own		spins in the program
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu_time.h"

#ifndef OWN
#define OWN own
#endif

enum {
	MILLISECONDS = 50
};

SPINNER(OWN)

static void *plugin;
static void (*work)(long milliseconds);

static void load(const char *path, const char *name)
{
	void *before = work;

	if (plugin)
		dlclose(plugin);
	plugin = dlopen(path, RTLD_NOW);
	work = plugin ? dlsym(plugin, name) : NULL;
	if (!work || (before && before != work))
		errx(1, "cannot load %s in place of the other plugin", path);
}

static void work_in_child(void)
{
	if (!fork()) {
		work(MILLISECONDS);
		_exit(0);
	}
	wait(NULL);
}

int main(void)
{
	char line[1024], path[1024], name[1024];
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	setlinebuf(stdout);
	printf("ready %d\n", getpid());
	for (; fgets(line, sizeof(line), stdin); puts("done")) {
		if (sscanf(line, "load %s %s", path, name) == 2)
			load(path, name);
		else if (sscanf(line, "exec %s", path) == 1)
			execl(path, path, NULL);
		else if (!strcmp(line, "exit\n"))
			return puts("done") < 0;
		else if (work && !strcmp(line, "work\n"))
			work(MILLISECONDS);
		else if (work && !strcmp(line, "fork\n"))
			work_in_child();
		else
			OWN(MILLISECONDS);
	}
	return 0;
}
