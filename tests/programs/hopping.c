/*
 * hopping CPU...: works on each of those CPUs at once, in hop(). Then it prints its parent's status,
 * descriptors and mappings, so that a test can see what a recorder holds without starting more programs.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void *hop(void *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtol(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		exit(1);
	for (long i = 0; i < 20000000; i++)
		sink += i;
	return NULL;
}

static void print_file(const char *name)
{
	FILE *file = fopen(name, "r");

	for (int byte; file && (byte = getc(file)) != EOF;)
		putchar(byte);
	if (file)
		fclose(file);
}

int main(int argc, char **argv)
{
	pthread_t threads[argc];
	char parent[32];
	int descriptors = 0;

	for (int i = 1; i < argc; i++)
		if (pthread_create(&threads[i], NULL, hop, argv[i]))
			return 1;
	for (int i = 1; i < argc; i++)
		pthread_join(threads[i], NULL);
	snprintf(parent, sizeof(parent), "/proc/%d", getppid());

	DIR *list = chdir(parent) ? NULL : opendir("fd");

	for (struct dirent *entry; list && (entry = readdir(list));)
		descriptors += entry->d_name[0] != '.';
	printf("Descriptors: %d\n", descriptors);
	print_file("status");
	print_file("maps");
	return !list || closedir(list);
}
