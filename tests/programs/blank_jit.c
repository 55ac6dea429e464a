/* A JIT for x86-64 that, like Julia, has zeros in its dump where the code of its "countdown" belongs. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
	static const uint8_t countdown[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 };
	void *code = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct timespec now;
	char path[32];

	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());

	const struct __attribute__((packed)) {
		uint32_t header[10];
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t unused_address, address, code_size, index;
		char name[sizeof("countdown")], zeros[sizeof(countdown)];
	} dump = { { 0x4a695444, 1, sizeof(dump.header), EM_X86_64, 0, getpid() },
		   .size = sizeof(dump) - sizeof(dump.header),
		   .time = now.tv_sec * 1000000000ULL + now.tv_nsec,
		   .pid = getpid(),
		   .address = (uintptr_t)code,
		   .code_size = sizeof(countdown),
		   .name = "countdown" };
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (code == MAP_FAILED || write(fd, &dump, sizeof(dump)) != sizeof(dump))
		err(1, "%s", path);
	memcpy(code, countdown, sizeof(countdown));
	if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		err(1, "%s", path);
	((void (*)(int))code)(100000000);
	/* Time for a recorder on a busy machine. */
	sleep(1);
	return 0;
}
