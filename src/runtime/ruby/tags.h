/*
 * Where the calls of the interpreter's loop are on the machine stack. Each has a tag there, to which
 * exceptions jump. Functions such as rb_ensure() put theirs on the same list, but resume elsewhere.
 */
#pragma once

#include "runtime/ruby/thread.h"

enum {
	RUBY_MAX_TAGS = 4096
};

struct ruby_tag {
	uint64_t address, resumes_at;
	bool may_be_loop;
};

struct ruby_tags {
	struct ruby_tag *loops; /* from the innermost; they are in the walk's scratch[2] */
	size_t count;
	uint64_t outermost; /* the address of the last tag of any kind, or 0 */
};

/*
 * The control frames suggest `expected` loops, which may be one off while a loop is entered or left. SIZE_MAX
 * stands for many. The result is empty if the tags do not fit that.
 */
struct ruby_tags ruby_tags_read(struct runtime_walk *walk, const struct ruby_thread *thread, size_t expected);
