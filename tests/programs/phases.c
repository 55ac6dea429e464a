/*
 * A target for a live view, which says "ready PID" and then works lightly until it is ended. Which of
 * first(), second() and third() runs is the digit in the file "phase"; with 0 it sleeps. With the argument
 * "churn" it also keeps starting short-lived processes with many mappings, and with "orphan" a grandchild
 * does the work, whose parent has exited.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu_time.h"

SPINNER(first)
SPINNER(second)
SPINNER(third)

static char read_phase(void)
{
	int fd = open("phase", O_RDONLY);
	char digit = '1';

	if (fd >= 0 && read(fd, &digit, 1) != 1)
		digit = '0';
	close(fd);
	return digit;
}

static void come_and_go(void)
{
	pid_t child = fork();

	for (int i = 0; !child && i < 200; i++)
		if (mmap(NULL, 4096, i % 2 ? PROT_EXEC : PROT_READ | PROT_EXEC, MAP_PRIVATE,
			 open("/proc/self/exe", O_RDONLY), 0) == MAP_FAILED)
			break;
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

__attribute__((noinline)) void dispatch(char phase)
{
	if (phase == '1')
		first(4);
	if (phase == '2')
		second(4);
	if (phase == '3')
		third(4);
	usleep(30000);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	pid_t founder = getpid();

	printf("ready %d\n", founder);
	fflush(stdout);
	if (!strcmp(how, "orphan") && fork())
		return pause();
	if (!strcmp(how, "orphan") && fork())
		return 0;
	while (getpgid(founder) >= 0) {
		dispatch(read_phase());
		for (int i = 0; !strcmp(how, "churn") && i < 3; i++)
			come_and_go();
	}
	return 0;
}
