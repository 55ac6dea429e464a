/* A small binary with a little of everything that symbol tables and DWARF describe. It needs no libc. */
enum colour {
	RED,
	GREEN = -2
};

struct shape {
	enum colour colour;
	unsigned filled : 1, sides : 5;
	union {
		double radius;
		short corners[2][3];
	};
	const struct shape *next;
	int (*area)(const struct shape *shape, ...);
};

struct shape shapes[4];
_Thread_local int depth;

int imported(long value, const char *text);

static inline int scaled(int value, enum colour colour)
{
	return imported(value * 3L, "scaled") + colour;
}

static __attribute__((noinline)) int measure(struct shape shape, int unused, _Bool twice)
{
	int sum = 0;

	(void)unused;
	for (unsigned side = 0; side < shape.sides; side++)
		sum += scaled(shape.corners[twice][side % 3], shape.colour);
	return sum;
}

int total(const struct shape *first, long count, float factor)
{
	char scratch[count];
	int sum = imported(count, scratch);

	for (const struct shape *shape = first; shape; shape = shape->next)
		sum += measure(*shape, 7, factor > 1) + shapes[depth++ & 3].filled;
	return scaled(sum, GREEN);
}
