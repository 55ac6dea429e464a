#include "view/title.h"

#include "base/text.h"
#include "profile/task_names.h"

enum {
	MAX_COMM_LENGTH = 15
};

/* The command follows "--". Without that, it starts at the first word that a task was named after. */
static size_t start_of_command(const struct dictionary *dictionary)
{
	const char *const *words = dictionary->info.command_line;
	size_t count = dictionary->info.command_line_count;

	for (size_t i = 2; i < count; i++) {
		const char *program = path_last_part(words[i]);

		if (!strcmp(words[i], "--"))
			return i + 1;
		/* The values of these options could be the name of a task too. */
		if (*words[i] != '-' &&
		    !text_is_any(words[i - 1], "-o", "--output", "-u", "--uid", "-G", "--cgroup") &&
		    interner_find(&dictionary->comms, program, strnlen(program, MAX_COMM_LENGTH)) != NO_ID)
			return i;
	}
	return count;
}

bool command_is_target(const struct dictionary *dictionary)
{
	vector_for_each(event, &dictionary->events)
		if ((*event)->attr.enable_on_exec)
			return true;
	return false;
}

/* Of those that the filters admit. */
static struct error *append_busiest_program(const struct admitted *admitted, struct buffer *title)
{
	const struct profile *profile = admitted->grouping.profile;
	CLEANUP(task_names_free) struct task_names names = { 0 };
	CLEANUP(interner_free) struct interner comms = { 0 };
	CLEANUP(vector_cleanup) u64_vector samples = { 0 }; /* by comm */
	const char *busiest = NULL;
	uint64_t max = 0;

	TRY(task_names_build(&names, profile));
	vector_for_each(entry, &profile->entries) {
		const char *comm = task_names_process(&names, entry->context->host, entry->context->pid);

		if (!comm || !admitted_has(admitted, entry - profile->entries.items))
			continue;

		uint32_t id = interner_add(&comms, comm, strlen(comm));

		TRY_ALLOC(id != NO_ID && vector_resize(&samples, interner_count(&comms)));
		samples.items[id] += entry->weight.samples;
		if ((COMPARE(max, samples.items[id]) ?: text_compare(comm, busiest)) < 0) {
			max = samples.items[id];
			busiest = comm;
		}
	}
	buffer_string(title, busiest ?: path_last_part(profile->dictionary->info.path));
	buffer_string(title, samples.count > 1 ? " and others" : "");
	return NULL;
}

struct error *title_make(const struct admitted *admitted, const char *given, struct buffer *title)
{
	const struct dictionary *dictionary = admitted->grouping.profile->dictionary;

	title->size = 0;
	buffer_string(title, given ?: "");
	for (size_t i = start_of_command(dictionary); !given && i < dictionary->info.command_line_count;
	     i++) {
		const char *word = dictionary->info.command_line[i];

		buffer_printf(title, "%s%s", title->size ? " " : "",
			      title->size && *word != '/' ? word : path_last_part(word));
	}
	/* Beside another target, `sleep` only says for how long. */
	if (!given && text_starts_with(buffer_text(title), "sleep ") && !command_is_target(dictionary))
		title->size = 0;
	if (!title->size && !given)
		TRY(append_busiest_program(admitted, title));
	TRY_ALLOC(!title->failed);
	return NULL;
}
