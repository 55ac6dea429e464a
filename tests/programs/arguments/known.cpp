// Calls each function once with every i below 12. tests/analysis/test_values_memory.py has the same sums.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#define KEPT __attribute__((noinline))

struct Point {
	int x;
	float y;
};

struct Header {
	long len;
};

struct Request : Header {
	std::string path;
	std::unique_ptr<Point> origin;
};

static const char *const names[] = { "/etc/hosts", "", "a name that is too long to be kept in place" };
volatile double sink;
const void *volatile escaped; // so that the caller fills in members that are never read

KEPT std::string serve(const std::string &name, std::string copy, std::string_view view, const Request &r)
{
	sink = sink + (double)(name.size() + copy.size()) + (view.empty() ? 0 : view[0]) + r.origin->y;
	copy.assign(copy.size(), '#');
	return r.path;
}

KEPT float scale(double factor, const std::vector<Point> &v)
{
	escaped = &v;
	return (float)factor * v[0].y;
}

int main()
{
	for (int i = 0; i < 12; i++) {
		std::string name = names[i % 3];
		Request r = { { 100L * (i % 4) }, name, std::make_unique<Point>(Point{ i % 2, 1 }) };

		sink = sink + (double)serve(name, name, name, r).size();
		sink = sink + scale(i % 2 + 0.5, std::vector<Point>(i % 4 ? 3 : 1, Point{ i % 2, 2 }));
	}
}
