/*
 * Touches blocks from known places. The `use_` function of each case touches only blocks from its `make_`
 * function, and writes to each new page of them, so that page faults serve as exact samples of the accesses.
 */
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	LARGE = 64 * PAGE,
	SMALL = 1000,
	SMALL_COUNT = 4000
};

/* The allocator has touched the first page of a block, and may have touched the last. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it defines functions */
#define CASE(name)                                                                       \
	__attribute__((noipa)) static char *make_##name(size_t size)                     \
	{                                                                                \
		char *volatile block = malloc(size);                                     \
		return block;                                                            \
	}                                                                                \
	__attribute__((noipa)) static void use_##name(volatile char *block, size_t size) \
	{                                                                                \
		for (size_t at = PAGE; at + PAGE <= size; at += PAGE)                    \
			block[at] = 1;                                                   \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

CASE(first)
CASE(second)
CASE(inherited)
CASE(own)

__attribute__((noipa)) static char *make_small(void)
{
	char *volatile block = malloc(SMALL);

	return block;
}

/* This wipes the allocator's own words too, so the program must not allocate or free afterwards. */
__attribute__((noipa)) static void use_small(char **blocks)
{
	for (int i = 0; i < SMALL_COUNT; i += 8) {
		madvise(blocks[i] - (size_t)blocks[i] % PAGE, PAGE, MADV_DONTNEED);
		*(volatile char *)blocks[i] = 1;
	}
}

__attribute__((noipa)) static char *by_one_caller(void)
{
	char *volatile block = make_own(LARGE);

	return block;
}

int main(void)
{
	static char *small[SMALL_COUNT];
	char *block;

	mallopt(M_MMAP_THRESHOLD, LARGE / 2);
	use_first(block = make_first(LARGE), LARGE);
	free(block);

	char *again = make_second(LARGE), *inherited = make_inherited(LARGE);

	if (again != block)
		exit(2);
	use_second(again, LARGE);
	if (!fork()) {
		use_inherited(inherited, LARGE);
		free(inherited);
		use_own(by_one_caller(), LARGE);
		_exit(0);
	}
	wait(NULL);
	for (int i = 0; i < SMALL_COUNT; i++)
		small[i] = make_small();
	use_small(small);
	_exit(0);
}
