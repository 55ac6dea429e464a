#include "record/system/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "format/encode.h"
#include "record/system/names.h"

struct tracefs {
	char path[64];
	int mount_fd; /* or -1 */
};

static void tracefs_close(struct tracefs *tracefs)
{
	file_close(&tracefs->mount_fd);
}

static int mount_detached(void)
{
	CLEANUP(file_close) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static struct error *tracefs_open(struct tracefs *tracefs)
{
	static const char *const places[] = { "/sys/kernel/tracing/events",
					      "/sys/kernel/debug/tracing/events" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(tracefs->path, sizeof(tracefs->path), "%s", places[i]);
		if (!access(places[i], R_OK))
			return NULL;
	}
	tracefs->mount_fd = mount_detached();
	snprintf(tracefs->path, sizeof(tracefs->path), "/proc/self/fd/%d/events", tracefs->mount_fd);
	if (tracefs->mount_fd >= 0)
		return NULL;
	if (access(places[0], R_OK) && errno == EACCES)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "not allowed to read the tracepoints in /sys/kernel/tracing"),
			"%s", privilege_cure(PRIVILEGE_ADMIN));
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "there are no tracepoints, since tracefs is not mounted"),
		"%s, which then mounts it for itself", privilege_cure(PRIVILEGE_ADMIN));
}

bool tracefs_is_readable(void)
{
	CLEANUP(tracefs_close) struct tracefs tracefs = { .mount_fd = -1 };
	struct error *error = tracefs_open(&tracefs);
	bool is_open = !error;

	error_destroy(error);
	return is_open;
}

PRINTF_LIKE(3, 4)
static struct error *read_file(const struct tracefs *tracefs, struct buffer *out, const char *format, ...)
{
	char path[PATH_MAX];
	int used = snprintf(path, sizeof(path), "%s/", tracefs->path);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + used, sizeof(path) - used, format, arguments);
	va_end(arguments);
	return file_read_all(path, out);
}

static struct error *find_in_system(const struct tracefs *tracefs, const char *system, const char *pattern,
				    tracepoint_list *found)
{
	CLEANUP(names_free) struct names names = { 0 };
	const char *directory = arena_printf(&names.arena, "%s/%s", tracefs->path, system);

	TRY_ALLOC(directory);
	TRY(names_read(&names, directory));
	vector_for_each(name, &names.list) {
		CLEANUP(buffer_free) struct buffer id = { 0 };
		struct tracepoint tracepoint;

		if (fnmatch(pattern, *name, 0))
			continue;

		struct error *error = read_file(tracefs, &id, "%s/%s/id", system, *name);

		if (error && error->errnum == EACCES)
			return error_with_cure(error, "%s", privilege_cure(PRIVILEGE_ADMIN));
		error_destroy(error);
		snprintf(tracepoint.name, sizeof(tracepoint.name), "%s:%s", system, *name);
		tracepoint.id = strtoull(buffer_text(&id), NULL, 10);
		TRY_ALLOC(!tracepoint.id || vector_push(found, tracepoint));
	}
	return NULL;
}

struct error *tracefs_find(const char *pattern, tracepoint_list *found)
{
	CLEANUP(tracefs_close) struct tracefs tracefs = { .mount_fd = -1 };
	CLEANUP(names_free) struct names systems = { 0 };
	size_t length = strcspn(pattern, ":");
	const char *wanted = arena_copy(&systems.arena, pattern, length);

	TRY_ALLOC(wanted);
	TRY(tracefs_open(&tracefs));
	TRY(names_read(&systems, tracefs.path));
	vector_for_each(system, &systems.list)
		if (!fnmatch(wanted, *system, 0))
			TRY(find_in_system(&tracefs, *system, pattern + length + (pattern[length] != '\0'),
					   found));
	return NULL;
}

static struct error *read_format(const struct tracefs *tracefs, const char *name, struct buffer *out)
{
	int length = (int)strcspn(name, ":");

	return read_file(tracefs, out, "%.*s/%s/format", length, name, name + length + 1);
}

bool tracefs_has_field(const char *name, const char *field)
{
	CLEANUP(tracefs_close) struct tracefs tracefs = { .mount_fd = -1 };
	CLEANUP(buffer_free) struct buffer format = { 0 };

	error_destroy(tracefs_open(&tracefs) ?: read_format(&tracefs, name, &format));
	return strstr(buffer_text(&format), field);
}

struct error *tracefs_append_fields(const char *name, struct buffer *out)
{
	CLEANUP(tracefs_close) struct tracefs tracefs = { .mount_fd = -1 };
	CLEANUP(buffer_free) struct buffer format = { 0 };
	const char *separator = "";

	TRY(tracefs_open(&tracefs));
	TRY(read_format(&tracefs, name, &format));
	/* An empty line follows the fields that all tracepoints have. */
	for (const char *at = strstr(buffer_text(&format), "\n\n"); at && (at = strstr(at, "\tfield:"));
	     separator = "; ") {
		at += strlen("\tfield:");
		buffer_printf(out, "%s%.*s", separator, (int)strcspn(at, ";"), at);
	}
	return NULL;
}

static void put_sized(struct buffer *out, struct buffer *contents)
{
	encode_u64(out, contents->size);
	buffer_append(out, contents->bytes, contents->size);
	contents->size = 0;
}

static struct error *put_opening(const struct tracefs *tracefs, struct buffer *out)
{
	static const char *const layouts[] = { "header_page", "header_event" };
	static const char version[] = TRACING_DATA_MAGIC "0.6";
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	buffer_append(out, version, sizeof(version));
	buffer_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	buffer_char(out, sizeof(long));
	encode_u32(out, sysconf(_SC_PAGESIZE));
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		buffer_append(out, layouts[i], strlen(layouts[i]) + 1);
		TRY(read_file(tracefs, &contents, "%s", layouts[i]));
		put_sized(out, &contents);
	}
	encode_u32(out, 0); /* ftrace's own events can go with the others */
	return NULL;
}

/* Each tracepoint is written as a system with one event, which readers take as well. */
static struct error *put_format(const struct tracefs *tracefs, const char *name, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	buffer_append(out, name, strcspn(name, ":"));
	buffer_char(out, '\0');
	encode_u32(out, 1);
	TRY(read_format(tracefs, name, &contents));
	put_sized(out, &contents);
	return NULL;
}

static struct error *list_used(const event_list *events, tracepoint_list *used)
{
	CLEANUP(vector_cleanup) u32_vector ids = { 0 };

	vector_for_each(event, events) {
		struct tracepoint tracepoint = { .id = event->attr.config };

		if (event->attr.type != PERF_TYPE_TRACEPOINT || u32_vector_has(&ids, tracepoint.id))
			continue;
		if (!event->tracepoint[0])
			return error_with_cure(
				error_new(ERROR_USAGE, "the fields of %s are unknown", event->name),
				"name the tracepoint, as in sched:sched_switch");
		memcpy(tracepoint.name, event->tracepoint, sizeof(tracepoint.name));
		TRY_ALLOC(vector_push(&ids, tracepoint.id) && vector_push(used, tracepoint));
	}
	return NULL;
}

struct error *tracefs_describe(const event_list *events, bool strings, struct buffer *out)
{
	CLEANUP(tracefs_close) struct tracefs tracefs = { .mount_fd = -1 };
	CLEANUP(vector_cleanup) tracepoint_list used = { 0 };
	CLEANUP(buffer_free) struct buffer texts = { 0 };

	TRY(list_used(events, &used));
	if (!used.count)
		return NULL;
	TRY(tracefs_open(&tracefs));
	TRY(put_opening(&tracefs, out));
	encode_u32(out, used.count);
	vector_for_each(tracepoint, &used)
		TRY(put_format(&tracefs, tracepoint->name, out));
	encode_u32(out, 0); /* kallsyms */
	if (strings)
		error_destroy(read_file(&tracefs, &texts, "../printk_formats"));
	encode_u32(out, texts.size);
	buffer_append(out, texts.bytes, texts.size);
	encode_u64(out, 0); /* the names of tasks */
	TRY_ALLOC(!out->failed);
	return NULL;
}
