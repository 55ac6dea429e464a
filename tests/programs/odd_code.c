/*
 * Runs code that no plain mapping of its file holds, for $ROUNDS rounds. With -DLIBRARY this is the
 * library, which needs no loader.
 *
 *	odd_code move|foreign [LIBRARY]	replaces the page of hot() by a copy, or by other code
 *	odd_code unload LIBRARY		unloads it, and runs a copy of its code where that lay
 *	odd_code exec PROGRAM ...	runs it from a memfd
 *	odd_code dlopen LIBRARY		loads it from a memfd, and with $CLOSE closes that
 *	odd_code members FILE OFFSET...	maps and runs the libraries that start there
 *
 * The first two say "ready" once the page is replaced. With -DHUGE it is a huge page.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot
#endif

#ifdef HUGE
#define PAGE (2 << 20)
#define FILL ".p2align 21"
#else
#define PAGE 4096
#define FILL ".p2align 12"
#endif

typedef void work(long steps);

__attribute__((noipa, section("own_pages"), aligned(PAGE))) void HOT(long steps)
{
	while (steps--)
		__asm__ volatile("" : "+r"(steps));
}

__asm__(".pushsection own_pages, \"ax\"\n.subsection 1\n" FILL "\n.popsection");

#ifndef LIBRARY
static __attribute__((noipa)) void run(work *function)
{
	const char *rounds = getenv("ROUNDS");

	for (long i = rounds ? strtol(rounds, NULL, 10) : 16; i; i--)
		function(20000000);
}

static void *must_map(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *memory = mmap(at, size, protection, MAP_PRIVATE | flags, fd, offset);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

/* The code goes `shift` bytes into the page, which is otherwise filled with `shift`. */
static work *replace(char *page, const char *code, int shift)
{
	must_map(page, PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	memset(page, shift, PAGE);
	memcpy(page + shift, code, shift ? 64 : PAGE);
	__builtin___clear_cache(page, page + PAGE);
	mprotect(page, PAGE, PROT_READ | PROT_EXEC);
	return (work *)(page + shift);
}

static int copy_to_memfd(const char *path)
{
	int memory = memfd_create("payload", 0), file = open(path, O_RDONLY);

	if (sendfile(memory, file, NULL, 1 << 30) <= 0)
		err(1, "%s", path);
	return memory;
}

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

static work *map_member(int fd, off_t start)
{
	const Elf64_Ehdr *header = must_map(NULL, PAGE, PROT_READ, 0, fd, start);
	const Elf64_Phdr *segment = (const void *)((const char *)header + header->e_phoff);

	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;

	size_t skew = segment->p_offset % PAGE;
	char *code = must_map(NULL, skew + segment->p_filesz, PROT_READ | PROT_EXEC, 0, fd,
			      start + (off_t)(segment->p_offset - skew));

	return (work *)(code + skew + header->e_entry - segment->p_vaddr);
}

int main(int argc, char **argv)
{
	static char saved[PAGE];
	char path[32];

	if (!strcmp(argv[1], "exec")) {
		fexecve(copy_to_memfd(argv[2]), argv + 2, environ);
		err(1, "fexecve");
	} else if (!strcmp(argv[1], "dlopen")) {
		int fd = copy_to_memfd(argv[2]);

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

		void *library = load(path);

		if (getenv("CLOSE"))
			close(fd);
		run((work *)dlsym(library, "hot"));
	} else if (!strcmp(argv[1], "members")) {
		for (int i = 3; i < argc; i++)
			run(map_member(open(argv[2], O_RDONLY), strtol(argv[i], NULL, 10)));
	} else {
		void *library = argc > 2 ? load(argv[2]) : NULL;
		char *page = library ? dlsym(library, "hot") : (void *)HOT;

		memcpy(saved, page, PAGE);
		if (library && !strcmp(argv[1], "unload"))
			dlclose(library);

		work *function = replace(page, saved, strcmp(argv[1], "foreign") ? 0 : 16);

		puts("ready");
		fflush(stdout);
		run(function);
	}
	return 0;
}
#endif
