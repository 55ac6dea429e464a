// Each kind of type that -fdebug-types-section moves into a unit of its own, passed with known values.
#define KEPT __attribute__((noinline))

volatile long sink;

enum Mode {
	FAST,
	SLOW
};

struct Point {
	int x, y;
};

namespace shapes
{
struct Segment {
	Point from, to;
};

// Its copy constructor has it passed by reference.
struct Counted {
	long id;
	Counted(long start) : id(start)
	{
	}
	KEPT Counted(const Counted &other) : id(other.id)
	{
		sink = id;
	}
};
} // namespace shapes

typedef Point Corner;

KEPT void work(Point p, Mode m, const shapes::Segment *whole, shapes::Segment s, shapes::Counted c, Corner k)
{
	sink = p.x + p.y + m + !whole + s.from.x + s.from.y + s.to.x + s.to.y + c.id + k.x + k.y;
}

int main(int one, char **)
{
	work({ one, one + 1 }, Mode(one), nullptr, { { 3, 4 }, { 5, one + 5 } }, one + 6, { 8, one + 8 });
	return 0;
}
