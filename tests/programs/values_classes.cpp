// Calls each function once with known arguments: methods, overloads, templates and classes by value.
#define KEPT __attribute__((noinline))

volatile long sink;

struct Owner {
	long id;
	~Owner()
	{
		sink = id;
	}
};

struct Plain {
	long id;
	Plain(long start) : id(start)
	{
	}
};

namespace store
{
struct Cache {
	long hits;
	KEPT Owner find(int key, Owner owner, Plain plain, const long &limit)
	{
		return Owner{ hits++ + key + owner.id + plain.id + limit };
	}
};

KEPT void put(int size)
{
	sink = size;
}

KEPT void put(long size, bool urgent)
{
	sink = size + urgent;
}

template <typename... Items> KEPT void gather(Items... items)
{
	sink = (items + ...);
}
} // namespace store

long limit = 9;

int main(int argc, char **)
{
	store::Cache cache{ argc };

	cache.find(argc + 1, Owner{ argc + 2 }, Plain(argc + 3), limit);
	store::put(argc + 4);
	store::put(argc + 5L, argc == 1);
	store::gather(argc + 6, argc + 7L);
	return 0;
}
