/* Calls into libc in each way that needs a stub, and has a function that only a full symbol table names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static __attribute__((noinline)) int private_function(const char *text)
{
	return puts(text) + (int)strlen(text);
}

static int chosen_variant(void)
{
	return 1;
}

static __attribute__((used)) int (*pick_variant(void))(void)
{
	return chosen_variant;
}

int picked(void) __attribute__((ifunc("pick_variant")));

/* A function whose address is taken as well is called through .plt.got. */
void (*volatile release)(void *);

int main(int count, char **arguments)
{
	char *copy = strdup(arguments[count - 1]);
	int result = private_function(copy) + picked();

	release = free;
	free(copy);
	return result;
}
