/*
 * The text of a list of kernel symbols. The kernel takes 0.4 µs to print a line of /proc/kallsyms, and cannot
 * skip any. But it prints its own symbols first, in order of address, so a lookup needs the text only as far
 * as its address, and there only a few lines. Data and modules, which come later, can be half of the list.
 */
#pragma once

#include "base/buffer.h"

/* Zeroed, it is empty and ready. */
struct list_text {
	char *path; /* NULL while there is none */
	struct buffer text;
	bool is_open; /* more can be read from `fd` */
	bool lacks_start; /* see list_text_take() */
	int fd;
};

/* Reads all of the list, unless that has been done. */
MUST_USE struct error *list_text_read(struct list_text *list, const char *path);

/* Appends from the first line that holds `mark` to the last. Without one, all of it, so that it can be
 * judged. */
void list_text_copy(const struct list_text *list, const char *mark, struct buffer *text);

/* Saves copying megabytes: replaces `text` by the whole list, and keeps only its end, with the modules. */
void list_text_take(struct list_text *list, struct buffer *text);

/* The next three are for the running kernel's list. After any failure they return false or 0. */

/* Reads one more piece. False if the kernel's own code has ended with it. */
bool list_text_read_code(struct list_text *list, const char *path);

/* The address of one of the kernel's own symbols. */
uint64_t list_text_address_of(struct list_text *list, const char *path, const char *name);

/* Appends the whole lines within about `reach` bytes of that address in the kernel proper. */
bool list_text_excerpt(struct list_text *list, const char *path, uint64_t address, size_t reach,
		       struct buffer *text);

/* Leaves it empty and ready. */
void list_text_free(struct list_text *list);
