/* Calls each function once with known arguments, of many types and in all the places that an ABI has for
 * them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "g"(value))

typedef unsigned short port;
enum colour {
	RED,
	GREEN = -2
};
enum access {
	READ = 1,
	WRITE = 2,
	RUN = 4
};
struct point {
	short x;
	int y;
};
struct pair {
	long first, second;
};
struct mixed {
	double ratio;
	int count;
};
struct bits {
	unsigned low : 3;
	int high : 5;
};
struct large {
	long items[3];
};

int counter;
volatile double floats;

KEPT void widths(int8_t a, uint8_t b, int16_t c, port d, int32_t e, uint32_t f, int64_t g, uint64_t h)
{
	USE(a + b + c + d + e + f + g + h);
}

KEPT void kinds(bool flag, char letter, enum colour colour, enum access access, enum colour odd)
{
	USE(flag + letter + colour + access + odd);
}

KEPT void pointers(void *none, int *global,
		   void (*function)(bool, char, enum colour, enum access, enum colour), char *heap,
		   const int *stack)
{
	USE(none);
	USE(global);
	USE(function);
	USE(heap);
	USE(stack);
}

KEPT void records(struct point point, struct pair pair, struct mixed mixed, struct bits bits,
		  struct pair spilled, int last)
{
	floats = mixed.ratio;
	USE(point.x + point.y + pair.first + pair.second + mixed.count + bits.low + bits.high +
	    spilled.first + spilled.second + last);
}

KEPT struct large returning(double ratio, int after, struct large large, __int128 wide)
{
	floats = ratio;
	large.items[0] += after + (long)wide + (long)(wide >> 64);
	return large;
}

/* Its first statement changes the parameter, which takes no instruction. */
KEPT int advancing(int start)
{
	start += 5;
	USE(&counter);
	return start * counter;
}

/* Optimisers drop the unused parameter, and so move the other to another register. */
static __attribute__((noinline)) int pruned(int unused, int kept)
{
	(void)unused;
	return kept * counter++;
}

KEPT void never_called(int size)
{
	USE(size);
}

static inline __attribute__((always_inline)) void only_inlined(int size)
{
	counter += size;
	USE(counter);
}

int main(int argc, char **argv)
{
	char *heap = malloc(4096);
	volatile size_t size = 3001;

	widths(-8, 200, -300, 65535, -70000, 4000000000U, INT64_MIN, UINT64_MAX);
	kinds(true, 'a', GREEN, READ | RUN, (enum colour)7);
	pointers(NULL, &counter, kinds, heap, &argc);
	records((struct point){ -1, 2 }, (struct pair){ 3, 4 }, (struct mixed){ 0.5, 5 },
		(struct bits){ 6, -7 }, (struct pair){ 8, 9 }, 10);
	USE(returning(1.5, 11, (struct large){ { 12, 13, 14 } }, -((__int128)1 << 70)).items[0]);
	USE(advancing(15));
	USE(pruned(counter + 1000, argc + 15));
	only_inlined(argc);
	USE(memchr(argv[0], 0, size));
	for (int i = 0; i < 5; i++)
		USE(memset(heap, i, size));
	free(heap);
	return 0;
}
