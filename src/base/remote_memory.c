#include "base/remote_memory.h"

#include <sys/uio.h>
#include <unistd.h>

static ssize_t read_task(intptr_t tid, uint64_t address, void *bytes, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
	struct iovec there = { (void *)(uintptr_t)address, size }, here = { bytes, size };

	return process_vm_readv((pid_t)tid, &here, 1, &there, 1, 0);
}

struct remote_memory remote_memory_of_task(int32_t tid)
{
	return (struct remote_memory){ read_task, tid };
}

static ssize_t read_file(intptr_t fd, uint64_t address, void *bytes, size_t size)
{
	return pread((int)fd, bytes, size, (off_t)address);
}

struct remote_memory remote_memory_of_file(int fd)
{
	return (struct remote_memory){ read_file, fd };
}
