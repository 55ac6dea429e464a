// Prints the compiler's own account of its classes, as shapes.c does.
#include <array>
#include <atomic>
#include <cstdio>
#include <string>
#include <vector>

#define OBJECT(name) printf("%s %p %zu\n", #name, (void *)&the_##name, sizeof(the_##name))
#define MEMBER(name, path)                                                                    \
	printf("\t%s %td %zu\n", #path, 8 * ((char *)&the_##name.path - (char *)&the_##name), \
	       8 * sizeof(the_##name.path))

struct Empty {
};

struct Shape {
	virtual ~Shape() = default;
	int id;
};

struct Named {
	std::string name;
	bool is_shown;
};

// `sides` lies in the padding at the end of Named.
struct Polygon : Shape, Empty, Named {
	static int count;
	short sides;
	[[no_unique_address]] Empty allocator;
	std::vector<double> corners;
	std::atomic<long> uses;
	void (Polygon::*method)();
	Empty mark;
	char last;
} the_Polygon;

struct Root {
	long shared[3];
};

struct Branch : virtual Root {
	int own;
} the_Branch;

struct Record {
	long key;
	char name[120];
	long hits;
	char note[120];
};
alignas(64) std::array<Record, 1024> records;

struct alignas(64) Server {
	long limit;
	std::atomic<long> served;
} servers[2];

int main()
{
	OBJECT(Polygon);
	MEMBER(Polygon, id), MEMBER(Polygon, name), MEMBER(Polygon, is_shown), MEMBER(Polygon, sides);
	MEMBER(Polygon, corners), MEMBER(Polygon, uses), MEMBER(Polygon, method), MEMBER(Polygon, mark);
	MEMBER(Polygon, last);
	OBJECT(Branch);
	MEMBER(Branch, own);
}
