#include "record/heap/library.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"

#define PRELOAD "LD_PRELOAD="
#define SANITIZER_OPTIONS "ASAN_OPTIONS="

enum {
	SECRET_SIZE = 10,
	MAX_BASE_LENGTH = 48 /* which leaves the socket's path short enough */
};

static const uint8_t library_bytes[] = {
#include "agents/heap/heap_library.h"
};

/* What glibc's loader may put for $PLATFORM. */
static const struct platform {
	enum arch arch;
	bool is_32_bit;
	const char *name;
} platforms[] = {
	{ ARCH_X86_64, false, "x86_64" },   { ARCH_X86_64, false, "haswell" },
	{ ARCH_X86_64, false, "xeon_phi" }, { ARCH_X86_64, true, "i686" },
	{ ARCH_X86_64, true, "i586" },	    { ARCH_AARCH64, false, "aarch64" },
	{ ARCH_AARCH64, true, "v8l" },	    { ARCH_AARCH64, true, "v7l" },
};

/* The mode must not depend on the umask. */
static struct error *make_directory(int base, const char *name)
{
	return mkdirat(base, name, 0700) || fchmodat(base, name, 0755, 0)
		       ? error_system(errno, "cannot make a directory")
		       : NULL;
}

static struct error *make_file(int base, const char *name, mode_t mode, const void *bytes, size_t size,
			       int *fd)
{
	*fd = openat(base, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (*fd < 0 || fchmod(*fd, mode))
		return error_system(errno, "cannot make %s", name);
	return file_write(*fd, name, bytes, size);
}

static struct error *write_library(int directory, const struct platform *platform)
{
	CLEANUP(buffer_free) struct buffer stub = { 0 };
	CLEANUP(file_close) int fd = -1;
	char name[64];

	heap_stub_encode(&stub);
	TRY_ALLOC(!stub.failed);
	snprintf(name, sizeof(name), "%s/" HEAP_LIBRARY, platform->name);
	TRY(make_directory(directory, platform->name));
	return platform->is_32_bit
		       ? make_file(directory, name, 0755, stub.bytes, stub.size, &fd)
		       : make_file(directory, name, 0755, library_bytes, sizeof(library_bytes), &fd);
}

/* /proc/net/unix shows the path that a socket was bound by, so that must not be the secret one. */
static struct error *open_socket(struct heap_library *library, int directory)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/" HEAP_SOCKET,
		 buffer_text(&library->parent));
	library->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (library->socket < 0 ||
	    setsockopt(library->socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(library->socket, (struct sockaddr *)&address, sizeof(address)) ||
	    renameat(AT_FDCWD, address.sun_path, directory, HEAP_SOCKET) ||
	    fchmodat(directory, HEAP_SOCKET, 0666, 0) || chmod(buffer_text(&library->parent), 0711)) {
		int errnum = errno;

		unlink(address.sun_path);
		return error_system(errnum, "cannot make a socket");
	}
	return NULL;
}

/* The file has no holes, which a full disk would turn into a SIGBUS. */
static struct error *map_control(struct heap_library *library, int directory)
{
	CLEANUP(file_close) int fd = -1;

	TRY(make_file(directory, HEAP_CONTROL, 0666, &(struct heap_control){ 0 }, sizeof(struct heap_control),
		      &fd));

	void *control = mmap(NULL, sizeof(*library->control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		return error_system(errno, "cannot map a file");
	library->control = control;
	return NULL;
}

static struct error *make_directories(struct heap_library *library, const char *base)
{
	uint8_t secret[SECRET_SIZE];
	struct statvfs mount;

	if (*base != '/' || strpbrk(base, " :$") || strlen(base) > MAX_BASE_LENGTH)
		return error_new(ERROR_UNAVAILABLE, "its path is too long, or does not suit LD_PRELOAD");
	if (!statvfs(base, &mount) && mount.f_flag & ST_NOEXEC)
		return error_new(ERROR_UNAVAILABLE, "it is mounted with noexec");
	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return error_system(errno, "cannot make a random name");
	buffer_printf(&library->parent, "%s/sonde-heap-XXXXXX", base);
	TRY_ALLOC(*buffer_text(&library->parent));
	if (!mkdtemp(library->parent.bytes)) {
		library->parent.size = 0;
		return error_system(errno, "cannot make a directory");
	}
	buffer_printf(&library->directory, "%s/", buffer_text(&library->parent));
	buffer_hex_bytes(&library->directory, secret, sizeof(secret));
	TRY_ALLOC(*buffer_text(&library->directory));
	return make_directory(AT_FDCWD, buffer_text(&library->directory));
}

static struct error *install_in(struct heap_library *library, const char *base)
{
	TRY(make_directories(library, base));

	CLEANUP(file_close) int directory = open(buffer_text(&library->directory), O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_SIZE(platforms); i++)
		if (platforms[i].arch == arch_native())
			TRY(write_library(directory, &platforms[i]));
	TRY(map_control(library, directory));
	return open_socket(library, directory);
}

/* Other users can reach /tmp, which they often cannot $TMPDIR. */
static struct error *install_somewhere(struct heap_library *library)
{
	const char *others[] = { getenv("TMPDIR"), "/var/tmp", "/dev/shm" };
	struct error *first = install_in(library, "/tmp"), *error = NULL;

	if (!first || first->kind == ERROR_NO_MEMORY)
		return first;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		heap_library_remove(library, false);
		if (others[i] && !(error = install_in(library, others[i]))) {
			error_destroy(first);
			return NULL;
		}
		error_destroy(error);
	}
	error = error_new(ERROR_UNAVAILABLE, "--heap cannot put its library into /tmp: %s", first->message);
	error_destroy(first);
	return error_with_cure(error, "set TMPDIR to a short path where you may write and execute files");
}

/* The library comes first, ahead of any allocator. The user's own options come last, and so win. */
static struct error *make_environment(struct heap_library *library, char *const *given)
{
	buffer_printf(&library->preload, PRELOAD "%s/$PLATFORM/" HEAP_LIBRARY,
		      buffer_text(&library->directory));
	buffer_string(&library->sanitizer_options, SANITIZER_OPTIONS "verify_asan_link_order=0");
	for (; *given; given++) {
		struct buffer *own = text_starts_with(*given, PRELOAD) ? &library->preload
				     : text_starts_with(*given, SANITIZER_OPTIONS)
					     ? &library->sanitizer_options
					     : NULL;

		if (own)
			buffer_printf(own, ":%s", strchr(*given, '=') + 1);
		else
			TRY_ALLOC(vector_push(&library->environment, *given));
	}
	TRY_ALLOC(*buffer_text(&library->preload) && *buffer_text(&library->sanitizer_options) &&
		  vector_push(&library->environment, library->preload.bytes) &&
		  vector_push(&library->environment, library->sanitizer_options.bytes) &&
		  vector_push(&library->environment, NULL));
	return NULL;
}

struct error *heap_library_install(struct heap_library *library, char *const *environment)
{
	TRY(install_somewhere(library));
	return make_environment(library, environment);
}

static void remove_files(struct heap_library *library, bool stays)
{
	CLEANUP(file_close) int directory = open(buffer_text(&library->directory), O_PATH | O_CLOEXEC);
	char name[64];

	unlinkat(directory, HEAP_CONTROL, 0);
	unlinkat(directory, HEAP_SOCKET, 0);
	for (size_t i = 0; i < ARRAY_SIZE(platforms) && !stays; i++) {
		snprintf(name, sizeof(name), "%s/" HEAP_LIBRARY, platforms[i].name);
		unlinkat(directory, name, 0);
		unlinkat(directory, platforms[i].name, AT_REMOVEDIR);
	}
	rmdir(buffer_text(&library->directory));
	rmdir(buffer_text(&library->parent));
}

void heap_library_remove(struct heap_library *library, bool stays)
{
	if (library->control) {
		__atomic_store_n(&library->control->is_over, true, __ATOMIC_RELAXED);
		munmap(library->control, sizeof(*library->control));
		file_close(&library->socket);
	}
	if (library->parent.size)
		remove_files(library, stays);
	buffer_free(&library->parent);
	buffer_free(&library->directory);
	buffer_free(&library->preload);
	buffer_free(&library->sanitizer_options);
	vector_free(&library->environment);
	*library = (struct heap_library){ 0 };
}
