// Each function makes 200 blocks of 4096 bytes with one form of new, and deletes every other one.
#include <cstdio>
#include <initializer_list>
#include <new>

#define SITE extern "C" __attribute__((noipa))

struct Plain {
	char bytes[4096];
};

struct alignas(256) Aligned {
	char bytes[4096];
};

static void *volatile sink;
static volatile size_t too_much = size_t(1) << 60;
static int handled;

#define FORM(name, make, unmake)                \
	SITE void name()                        \
	{                                       \
		for (int i = 0; i < 200; i++) { \
			auto *block = make;     \
			sink = block;           \
			if (i % 2)              \
				unmake;         \
		}                               \
	}

FORM(plain, new Plain, delete block)
FORM(array, new char[4096], delete[] block)
FORM(unsized, operator new(4096), operator delete(block))
FORM(nothrow, new(std::nothrow) Plain, operator delete(block, std::nothrow))
FORM(nothrow_array, new(std::nothrow) char[4096], delete[] block)
FORM(aligned, new Aligned, delete block)
FORM(aligned_array, new Aligned[1], delete[] block)
FORM(aligned_nothrow, new(std::nothrow) Aligned, delete block)

static void handle()
{
	if (++handled == 2)
		std::set_new_handler(nullptr);
}

int main()
{
	for (auto form :
	     { plain, array, unsized, nothrow, nothrow_array, aligned, aligned_array, aligned_nothrow })
		form();
	printf("aligned %d\n", size_t(sink) % 256 == 0);
	std::set_new_handler(handle);
	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		printf("bad_alloc after %d\n", handled);
	}
	printf("nothrow %p\n", new (std::nothrow) char[too_much]);
}
