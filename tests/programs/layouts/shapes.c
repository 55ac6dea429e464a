/* Prints the compiler's own account of its structs: "TYPE ADDRESS SIZE", and then "\tPATH FIRST-BIT BITS". */
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OBJECT(name) printf("%s %p %zu\n", #name, (void *)&the_##name, sizeof(the_##name))
#define MEMBER(name, path)                                                          \
	printf("\t%s %zu %zu\n", #path, 8 * offsetof(__typeof__(the_##name), path), \
	       8 * sizeof(the_##name.path))
#define BITS(name, path)                                             \
	do {                                                         \
		__typeof__(the_##name) probe;                        \
		memset(&probe, 0, sizeof(probe));                    \
		probe.path--;                                        \
		print_bits(#path, (uint8_t *)&probe, sizeof(probe)); \
	} while (0)

#define TEN(type, name) \
	type name##0, name##1, name##2, name##3, name##4, name##5, name##6, name##7, name##8, name##9;
#define HUNDRED(name)       \
	TEN(long, name##0)  \
	TEN(char, name##1)  \
	TEN(int, name##2)   \
	TEN(long, name##3)  \
	TEN(short, name##4) \
	TEN(long, name##5) TEN(long, name##6) TEN(long, name##7) TEN(long, name##8) TEN(long, name##9)

struct point {
	short x;
	double y;
};

struct mixed {
	char tag;
	struct point at;
	unsigned ready : 1, mode : 3;
	unsigned : 2;
	unsigned wide : 20;
	union {
		long number;
		char text[12];
	};
	struct point path[3];
	alignas(32) int aligned;
	void (*callback)(int, char **);
	char last;
} the_mixed;

typedef struct __attribute__((packed)) {
	char kind;
	long value;
	short sum;
} packed;
packed the_packed;

struct message {
	int length;
	char text[];
} the_message = { 40, "a text that is longer than its whole struct" };

struct large {
	HUNDRED(a)
	HUNDRED(b)
	HUNDRED(c)
	void (*a_member_whose_name_is_much_longer_than_any_column_that_a_table_could_give_to_it)(
		const struct mixed *, const struct message *, const struct point *, unsigned long long,
		long double);
} the_large;

/* For advice. */
struct record {
	long key;
	char name[120];
	long hits;
	char note[120];
};
alignas(64) struct record records[1024];

alignas(64) struct session {
	long key;
	char name[120];
	long hits, misses;
	char note[104];
	long used_at;
} sessions[1024];

struct {
	alignas(64) char before[48];
	struct pair {
		long left, middle, right, unused[5];
	} items[1024];
} shifted;

struct holey {
	char a;
	long b;
	char c;
	long d;
	char e;
} holeys[1024];

struct server {
	alignas(64) long limit;
	long served;
	long head, tail;
} servers[2];

alignas(64) struct slot {
	long count;
} slots[8];

/* One instruction that writes 16 bytes. */
__asm__(".pushsection .text\n.type wide_store, @function\nwide_store:\n"
#ifdef __x86_64__
	"movups %xmm0, (%rdi)\n"
#else
	"str q0, [x0]\n"
#endif
	"ret\n.size wide_store, . - wide_store\n.popsection");

static void print_bits(const char *path, const uint8_t *bytes, size_t size)
{
	size_t first = 0, count = 0;

	for (size_t bit = 8 * size; bit--;) {
		if (bytes[bit / 8] >> bit % 8 & 1) {
			first = bit;
			count++;
		}
	}
	printf("\t%s %zu %zu\n", path, first, count);
}

int main(void)
{
	OBJECT(mixed);
	MEMBER(mixed, tag), MEMBER(mixed, at), MEMBER(mixed, at.x), MEMBER(mixed, at.y);
	BITS(mixed, ready);
	BITS(mixed, mode);
	BITS(mixed, wide);
	MEMBER(mixed, number), MEMBER(mixed, text), MEMBER(mixed, path), MEMBER(mixed, aligned);
	MEMBER(mixed, callback), MEMBER(mixed, last);
	OBJECT(packed);
	MEMBER(packed, kind), MEMBER(packed, value), MEMBER(packed, sum);
	OBJECT(large);
	MEMBER(large, a00), MEMBER(large, a19), MEMBER(large, a20), MEMBER(large, b45), MEMBER(large, c99);
	return 0;
}
