#include "record/system/proc.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"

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
	strtoul(field(text, "\nUid:"), &after_real, 10);
	status->uid = strtoul(after_real, NULL, 10);
	strtoul(field(text, "\nGid:"), &after_real, 10);
	status->gid = strtoul(after_real, NULL, 10);
	status->ended = state == 'Z' || state == 'X';
	status->process_ended = status->ended && strtoul(field(text, "\nThreads:"), NULL, 10) <= 1;
	return status->pid != 0;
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

static struct error *list_numbers(const char *path, u32_vector *numbers)
{
	DIR *folder = opendir(path);
	bool fits = true;

	if (!folder)
		return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM
			       ? NULL
			       : error_system(errno, "cannot read %s", path);
	for (const struct dirent *entry; fits && (entry = readdir(folder));) {
		uint32_t number = strtoul(entry->d_name, NULL, 10);

		fits = !number || vector_push(numbers, number);
	}
	closedir(folder);
	TRY_ALLOC(fits);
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
