/*
 * Announces code. Records are encoded outside the lock, and stamped and written under it in one system call.
 *
 * There are no fork handlers, which a raw clone() would skip and which would make fork() wait. Instead each
 * call checks that the lock belongs to its process, and the first one in a child starts afresh.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "jit/arguments.h"
#include "jit/dump_file.h"
#include "jit/dump_format.h"
#include "jit/records.h"

enum {
	TYPICAL_RECORDS_SIZE = 2048,
	SHORT_RECORD_SIZE = 128
};

/* In a page that a child sees as zeros, since it can have its parent's pid: in a new namespace, for one. */
struct guard {
	_Atomic pid_t owner; /* negative while that process is taking over */
	pthread_mutex_t lock;
	/* The thread that wrote last. libc knows a thread's CPU clock without a system call. */
	clockid_t writer_clock;
	pid_t writer;
};

struct sonde_jit {
	struct guard *guard;
	bool guard_is_wiped; /* if not, the pid alone must tell a child */
	char *directory;
	bool counter;
	uint64_t last_id; /* a child counts on, so that inherited ids stay distinct */
	struct dump_file file;
};

static uint64_t read_counter(void)
{
	uint64_t value = 0;

#if defined(__x86_64__) || defined(__i386__)
	value = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(value));
#endif
	return value;
}

static bool can_read_counter(void)
{
	int access = PR_TSC_ENABLE;

	prctl(PR_GET_TSC, &access);
	return access == PR_TSC_ENABLE && read_counter();
}

uint64_t sonde_jit_now(const struct sonde_jit *jit)
{
	struct timespec now;

	if (jit && jit->counter)
		return read_counter();
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void take_over(struct sonde_jit *jit, pid_t pid)
{
	struct guard *guard = jit->guard;

	for (pid_t owner; (owner = atomic_load(&guard->owner)) != pid;) {
		if (owner == -pid || !atomic_compare_exchange_strong(&guard->owner, &owner, -pid)) {
			sched_yield();
			continue;
		}
		pthread_mutex_init(&guard->lock, NULL);
		guard->writer = 0;
		sonde_dump_file_close(&jit->file, true);
		atomic_store(&guard->owner, pid);
	}
}

/* Holds the lock until its scope ends. The thread is not cancelled meanwhile. */
struct turn {
	struct sonde_jit *jit;
	pid_t pid;
	int cancel_state;
};

static struct turn begin_turn(struct sonde_jit *jit)
{
	pid_t owner = atomic_load(&jit->guard->owner);
	struct turn turn = { jit, jit->guard_is_wiped && owner > 0 ? owner : getpid() };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &turn.cancel_state);
	take_over(jit, turn.pid);
	pthread_mutex_lock(&jit->guard->lock);
	return turn;
}

static void end_turn(struct turn *turn)
{
	pthread_mutex_unlock(&turn->jit->guard->lock);
	pthread_setcancelstate(turn->cancel_state, &turn->cancel_state);
}

static pid_t calling_thread(struct guard *guard)
{
	clockid_t clock = 0;

	if (pthread_getcpuclockid(pthread_self(), &clock) || !guard->writer || clock != guard->writer_clock) {
		guard->writer = (pid_t)syscall(SYS_gettid);
		guard->writer_clock = clock;
	}
	return guard->writer;
}

static int ensure_file(const struct turn *turn)
{
	struct sonde_jit *jit = turn->jit;
	uint8_t memory[SHORT_RECORD_SIZE];
	struct bytes header = BYTES_IN(memory);

	if (jit->file.marker)
		return 0;
	sonde_put_dump_header(&header, jit->counter ? JITDUMP_FLAG_COUNTER : 0,
			      &(struct stamp){ sonde_jit_now(jit), turn->pid });
	return sonde_dump_file_open(&jit->file, jit->directory, (struct iovec){ header.start, header.size });
}

/* `code` is that of the load which `records` end in, or NULL. Only the kernel reads its bytes. */
static int append(const struct turn *turn, struct bytes *records, const struct sonde_jit_code *code)
{
	struct sonde_jit *jit = turn->jit;
	struct iovec parts[2] = { { records->start, records->size } };

	CHECK(ensure_file(turn));

	struct stamp stamp = { sonde_jit_now(jit), turn->pid, calling_thread(jit->guard) };

	if (code) {
		parts[1] = (struct iovec){ (void *)code->bytes, code->code_size };
		stamp.id = ++jit->last_id;
		if (code->since)
			stamp.time = min_u64(stamp.time, code->since);
	}
	sonde_stamp_records(records, &stamp);
	return sonde_dump_file_append(&jit->file, parts, code ? 2 : 1);
}

static void destroy(struct sonde_jit *jit)
{
	if (jit->guard != MAP_FAILED)
		munmap(jit->guard, sizeof(*jit->guard));
	free(jit->directory);
	free(jit);
}

static int start(struct sonde_jit *jit, const char *directory)
{
	jit->guard =
		mmap(NULL, sizeof(*jit->guard), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (jit->guard == MAP_FAILED)
		return errno;
	/* Some emulators accept any advice and follow none. */
	jit->guard_is_wiped = !madvise(jit->guard, sizeof(*jit->guard), MADV_WIPEONFORK) &&
			      madvise(jit->guard, sizeof(*jit->guard), -1);
	if (!directory || !*directory)
		directory = secure_getenv("JITDUMPDIR");
	/* A child may need the directory after a chdir(). */
	jit->directory = realpath(directory && *directory ? directory : "/tmp", NULL);
	if (!jit->directory)
		return errno;

	CLEANUP(end_turn) struct turn turn = begin_turn(jit);

	return ensure_file(&turn);
}

int sonde_jit_open(const struct sonde_jit_options *options, struct sonde_jit **jit)
{
	KEEP_ERRNO;
	struct sonde_jit_options own;

	if (!jit)
		return SONDE_JIT_BAD_ARGUMENT;
	*jit = NULL;
	CHECK(sonde_take_sized(&own, sizeof(own), options));
	if (own.flags & ~(uint64_t)SONDE_JIT_COUNTER)
		return SONDE_JIT_BAD_OPTION;
	if (own.flags & SONDE_JIT_COUNTER && !can_read_counter())
		return ENOTSUP;

	struct sonde_jit *made = calloc(1, sizeof(*made));

	if (!made)
		return ENOMEM;
	made->counter = own.flags & SONDE_JIT_COUNTER;

	int result = start(made, own.folder);

	if (result)
		destroy(made);
	else
		*jit = made;
	return result;
}

int sonde_jit_load(struct sonde_jit *jit, const struct sonde_jit_code *code, uint64_t *id)
{
	KEEP_ERRNO;
	uint8_t memory[TYPICAL_RECORDS_SIZE];
	CLEANUP(bytes_free) struct bytes records = BYTES_IN(memory);
	struct sonde_jit_code own;

	if (id)
		*id = 0;
	CHECK(sonde_take_code(&own, code));
	if (!jit || !own.address)
		return SONDE_JIT_BAD_ARGUMENT;
	CHECK(sonde_put_load(&records, &own));

	CLEANUP(end_turn) struct turn turn = begin_turn(jit);

	CHECK(append(&turn, &records, &own));
	if (id)
		*id = jit->last_id;
	return 0;
}

int sonde_jit_move(struct sonde_jit *jit, uint64_t id, uint64_t from, uint64_t to, size_t code_size)
{
	KEEP_ERRNO;
	uint8_t memory[SHORT_RECORD_SIZE];
	struct bytes record = BYTES_IN(memory);

	if (!jit || !id || !code_size)
		return SONDE_JIT_BAD_ARGUMENT;
	if (max_u64(from, to) > UINT64_MAX - code_size)
		return SONDE_JIT_BAD_RANGE;
	sonde_put_move(&record, id, from, to, code_size);

	CLEANUP(end_turn) struct turn turn = begin_turn(jit);

	return id > jit->last_id ? SONDE_JIT_BAD_ARGUMENT : append(&turn, &record, NULL);
}

const char *sonde_jit_path(struct sonde_jit *jit)
{
	KEEP_ERRNO;

	if (!jit)
		return NULL;

	CLEANUP(end_turn) struct turn turn = begin_turn(jit);

	return ensure_file(&turn) ? NULL : jit->file.path;
}

void sonde_jit_close(struct sonde_jit *jit)
{
	KEEP_ERRNO;
	uint8_t memory[SHORT_RECORD_SIZE];
	struct bytes record = BYTES_IN(memory);

	if (!jit)
		return;

	struct turn turn = begin_turn(jit);

	/* No reader needs this record, so a failure is no loss. */
	sonde_put_close(&record);
	if (jit->file.marker)
		append(&turn, &record, NULL);
	sonde_dump_file_close(&jit->file, false);
	end_turn(&turn);
	destroy(jit);
}
