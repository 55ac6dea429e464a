#include "image/vdso.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static struct error *adopt_copy(const void *bytes, size_t size, struct elf_file **file)
{
	void *copy = malloc(size);

	TRY_ALLOC(copy);
	return error_tolerate(elf_file_adopt(memcpy(copy, bytes, size), size, file));
}

/* The kernel maps all of the vdso's file, which ends with its section headers. */
struct error *vdso_copy_own(struct elf_file **file)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds addresses as numbers */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	return adopt_copy(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, file);
}

#ifdef __x86_64__
#include <asm/prctl.h>

enum {
	ROOM = 1 << 20 /* for the vdso and the kernel's data before it */
};

struct copy {
	size_t size;
	uint8_t bytes[ROOM];
};

/* The lines of /proc/self/maps for [vdso] and [vvar*], which adjoin. */
static void find_own_pages(const char *maps, uintptr_t *start, uintptr_t *end)
{
	*start = UINTPTR_MAX;
	*end = 0;
	for (const char *line = maps, *next; (next = strchr(line, '\n')); line = next + 1) {
		const char *name = line + strcspn(line, "/[\n");
		char *dash;

		if (strncmp(name, "[vdso]", strlen("[vdso]")) != 0 &&
		    strncmp(name, "[vvar", strlen("[vvar")) != 0)
			continue;
		*start = min_u64(*start, strtoull(line, &dash, 16));
		*end = max_u64(*end, strtoull(dash + 1, NULL, 16));
	}
}

/* Runs in a child that makes only system calls. The kernel maps a vdso only for a process that has none. */
static void exchange_and_copy(uintptr_t start, uintptr_t end, struct copy *copy)
{
	uint8_t *available =
		mmap(NULL, 2 * (size_t)ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	if (available == MAP_FAILED || munmap(available, 2 * (size_t)ROOM) ||
	    syscall(SYS_munmap, start, end - start))
		return;

	long size = syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, available);

	/*
	 * It follows as many pages of data as this process's own did. mincore() fails for what is not mapped.
	 */
	uint8_t *image = available + (getauxval(AT_SYSINFO_EHDR) - start);

	if (size <= 0 || size > ROOM || mincore(image, size, copy->bytes))
		return;
	memcpy(copy->bytes, image, size);
	copy->size = size;
}

struct error *vdso_copy_i386(struct elf_file **file)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	uintptr_t start, end;
	sigset_t all, before;

	error_destroy(file_read_all("/proc/self/maps", &maps));
	find_own_pages(buffer_text(&maps), &start, &end);
	if (start >= end || end - start > ROOM)
		return NULL;

	struct copy *copy =
		mmap(NULL, sizeof(*copy), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	TRY_ALLOC(copy != MAP_FAILED);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	/* Unlike fork(), this runs none of the program's handlers, and sends it no SIGCHLD. */
	pid_t child = (pid_t)syscall(SYS_clone, 0L, NULL, NULL, NULL, 0L);

	if (!child) {
		exchange_and_copy(start, end, copy);
		syscall(SYS_exit_group, 0);
	}
	if (child > 0)
		waitpid(child, NULL, (int)__WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	struct error *error = copy->size ? adopt_copy(copy->bytes, copy->size, file) : NULL;

	munmap(copy, sizeof(*copy));
	return error;
}
#else
struct error *vdso_copy_i386(struct elf_file **file)
{
	(void)file;
	return NULL;
}
#endif
