#include "record/system/proc.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	/* Fields of /proc/PID/stat, as proc(5) numbers them. */
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME,
	STAT_CHILD_USER_TIME,
	STAT_CHILD_SYSTEM_TIME,
	FLAG_EXITING = 4
};

/* The kernel escapes newlines in the task's name, so a name cannot pass for a field. */
static const char *field(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? at + strlen(label) : "";
}

bool proc_read_status(uint32_t tid, struct proc_status *status)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	char *after_real;

	proc_read_file(tid, "status", &contents);

	const char *text = buffer_text(&contents);
	char state = *field(text, "\nState:\t");

	status->pid = strtoul(field(text, "\nTgid:"), NULL, 10);
	status->parent_pid = strtoul(field(text, "\nPPid:"), NULL, 10);
	status->inner_tid = tid;
	for (char *at = (char *)field(text, "\nNSpid:"); *at == '\t';)
		status->inner_tid = strtoul(at + 1, &at, 10);
	strtoul(field(text, "\nUid:"), &after_real, 10);
	status->uid = strtoul(after_real, NULL, 10);
	strtoul(field(text, "\nGid:"), &after_real, 10);
	status->gid = strtoul(after_real, NULL, 10);
	status->ended = state == 'Z' || state == 'X';
	status->process_ended = status->ended && strtoul(field(text, "\nThreads:"), NULL, 10) <= 1;
	return status->pid != 0;
}

bool proc_is_running(uint32_t pid)
{
	struct proc_status status;

	return proc_read_status(pid, &status) && !status.process_ended;
}

bool proc_read_resident(uint32_t pid, struct proc_resident *resident)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	proc_read_file(pid, "status", &contents);

	const char *text = buffer_text(&contents), *anonymous = field(text, "\nRssAnon:");

	resident->anonymous = strtoull(anonymous, NULL, 10) << 10;
	resident->shared = strtoull(field(text, "\nRssShmem:"), NULL, 10) << 10;
	return *anonymous;
}

bool proc_read_name(uint32_t tid, struct buffer *name)
{
	size_t start = name->size;

	proc_read_file(tid, "comm", name);
	if (name->size == start)
		return false;
	name->size--; /* the newline */
	return true;
}

static bool read_stat(uint32_t tid, const char *path, struct proc_times *times)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	uint64_t fields[STAT_CHILD_SYSTEM_TIME + 1], tick = SECOND / sysconf(_SC_CLK_TCK);

	proc_read_file(tid, path, &contents);

	const char *name = strchr(buffer_text(&contents), '(');
	char *at = strrchr(buffer_text(&contents), ')');

	if (!name || !at || strlen(at) < strlen(") R"))
		return false;
	snprintf(times->name, sizeof(times->name), "%.*s", (int)(at - name - 1), name + 1);
	times->state = at[strlen(") ")];
	at += strlen(") R");
	for (int i = STAT_STATE + 1; i <= STAT_CHILD_SYSTEM_TIME; i++)
		fields[i] = strtoull(at, &at, 10);
	times->user = fields[STAT_USER_TIME] * tick;
	times->system = fields[STAT_SYSTEM_TIME] * tick;
	times->is_exiting = fields[STAT_FLAGS] & FLAG_EXITING;
	times->children = (fields[STAT_CHILD_USER_TIME] + fields[STAT_CHILD_SYSTEM_TIME]) * tick;
	times->parent_pid = fields[STAT_PARENT];
	return true;
}

bool proc_read_times(uint32_t tid, struct proc_times *times)
{
	char path[32];

	snprintf(path, sizeof(path), "task/%u/stat", tid);
	return read_stat(tid, path, times);
}

bool proc_read_process_times(uint32_t pid, struct proc_times *times)
{
	return read_stat(pid, "stat", times);
}

bool proc_is_childless(uint32_t pid)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	CLEANUP(buffer_free) struct buffer children = { 0 };
	struct error *error = proc_list_threads(pid, &tids);
	char path[64];

	for (size_t i = 0; !error && !children.size && i < tids.count; i++) {
		snprintf(path, sizeof(path), "/proc/%u/task/%u/children", pid, tids.items[i]);
		error = file_read_all(path, &children);
	}

	bool is_childless = !error && !children.size;

	error_destroy(error);
	return is_childless;
}

bool proc_gained_privilege(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer vector = { 0 };
	unsigned long entry[2];

	proc_read_file(pid, "auxv", &vector);
	for (size_t at = 0; at + sizeof(entry) <= vector.size; at += sizeof(entry)) {
		memcpy(entry, vector.bytes + at, sizeof(entry));
		if (entry[0] == AT_SECURE)
			return entry[1];
	}
	/* Only root may read the auxiliary vector of a privileged process. */
	return !vector.size;
}

static struct error *list_numbers(const char *path, u32_vector *numbers)
{
	CLEANUP(file_close_directory) DIR *directory = opendir(path);

	if (!directory && errno == EMFILE)
		return error_with_cure(error_system(errno, "cannot read %s", path), "raise `ulimit -n`");
	if (!directory)
		return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM
			       ? NULL
			       : error_system(errno, "cannot read %s", path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		uint32_t number = strtoul(entry->d_name, NULL, 10);

		TRY_ALLOC(!number || vector_push(numbers, number));
	}
	return NULL;
}

struct error *proc_list_processes(u32_vector *pids)
{
	return list_numbers("/proc", pids);
}

struct error *proc_list_threads(uint32_t pid, u32_vector *tids)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_numbers(path, tids);
}

uint64_t proc_run_delay(uint32_t tid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	proc_read_file(tid, "schedstat", &text);

	const char *second = strchr(buffer_text(&text), ' ');

	return second ? strtoull(second, NULL, 10) : 0;
}

void proc_read_file(uint32_t pid, const char *name, struct buffer *contents)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	error_destroy(file_read_all(path, contents));
}
