#include "base/remote_memory.h"

#include <limits.h>
#include <sys/uio.h>
#include <unistd.h>

static ssize_t read_task(intptr_t tid, uint64_t address, void *bytes, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
	struct iovec there = { (void *)(uintptr_t)address, size }, here = { bytes, size };

	return process_vm_readv((pid_t)tid, &here, 1, &there, 1, 0);
}

static ssize_t gather_task(intptr_t tid, const struct remote_range *ranges, size_t count, void *bytes)
{
	struct iovec there[IOV_MAX], here = { bytes, 0 };

	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
		there[i] = (struct iovec){ (void *)(uintptr_t)ranges[i].address, ranges[i].size };
		here.iov_len += ranges[i].size;
	}
	return process_vm_readv((pid_t)tid, &here, 1, there, count, 0);
}

struct remote_memory remote_memory_of_task(int32_t tid)
{
	return (struct remote_memory){ read_task, tid, gather_task };
}

static ssize_t read_file(intptr_t fd, uint64_t address, void *bytes, size_t size)
{
	return pread((int)fd, bytes, size, (off_t)address);
}

struct remote_memory remote_memory_of_file(int fd)
{
	return (struct remote_memory){ read_file, fd };
}

size_t remote_memory_gather(struct remote_memory memory, const struct remote_range *ranges, size_t count,
			    void *bytes)
{
	size_t done = 0;

	if (memory.gather) {
		ssize_t size = memory.gather(memory.source, ranges, count, bytes);

		return size < 0 ? 0 : size;
	}
	for (size_t i = 0; i < count; i++) {
		size_t size = remote_memory_read(memory, ranges[i].address, (uint8_t *)bytes + done,
						 ranges[i].size);

		done += size;
		if (size < ranges[i].size)
			break;
	}
	return done;
}
