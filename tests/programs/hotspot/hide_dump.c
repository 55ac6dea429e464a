/* Preloaded, it keeps a jitdump from being mapped as code, which is how a process announces it. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	JITDUMP_MAGIC = 0x4a695444
};

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	uint32_t magic = 0;

	if (fd >= 0 && pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) && magic == JITDUMP_MAGIC)
		protection &= ~PROT_EXEC;
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
