/*
 * Command lines as data. Each command describes its options in tables, from which parsing, help, the
 * man pages and completion are all made. The syntax is perf's: -abc, -F99, -F 99, --freq=99, --freq 99,
 * --no-FLAG, and any unambiguous start of a long name.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* What stands at the option's offset in the settings struct. Settings start out zeroed. */
enum option_type {
	OPTION_FLAG, /* bool; --no-NAME clears it */
	OPTION_CHOICE, /* enum choice, for a flag whose default depends on something */
	OPTION_COUNT, /* unsigned: how often the flag was given; --no-NAME clears it */
	OPTION_NUMBER, /* struct option_number */
	OPTION_TEXT, /* const char *; the last one wins */
	OPTION_REPEATED_TEXT, /* the same, followed by a text_list of them all */
	OPTION_OPTIONAL_TEXT, /* const char *; "" if no value follows, or the next word starts with a dash */
	/* const char *; "" unless the value is in the same word, as in -z3 or --regs=ax */
	OPTION_ATTACHED_TEXT,
	OPTION_LIST, /* text_list, one item each time the option is given */
	/*
	 * text_list; item N follows item N of the list that is the table's previous option, and may be NULL
	 */
	OPTION_LIST_SUFFIX,
	OPTION_IGNORED, /* nothing: a flag of perf that asks for what sonde does anyway */
};

enum choice {
	CHOICE_UNSET,
	CHOICE_YES,
	CHOICE_NO
};

struct option_number {
	uint64_t value;
	bool given;
};

typedef VECTOR(const char *) text_list;

struct option_spec {
	char letter; /* or 0 */
	const char *name; /* or NULL */
	enum option_type type;
	size_t offset;
	/* NULL if it takes no value. Completion knows FILE, DIR, PID, USER, EVENT and lists like a|b. */
	const char *value_name;
	const char *help; /* NULL ends a table */
};

/* A table that several commands can share: `offset` is that of its struct within the command's settings. */
struct option_group {
	const char *title;
	const struct option_spec *options; /* NULL ends a list of groups */
	size_t offset;
};

/* The words of a command line that are not options. */
struct operands {
	text_list words; /* before any "--" */
	char **command; /* the program to run and its arguments, ending in NULL; or NULL */
};

struct command {
	const char *name;
	const char *summary;
	const char *about; /* a paragraph for help and the man page */
	const char *manual; /* its page under docs/ */
	const char *usage; /* what follows "sonde NAME" */
	/* Lines that each end in a newline: a command, and perhaps after two or more spaces what it does. */
	const char *examples;
	const struct option_group *groups;
	/* The flags of perf's command that sonde lacks, with their dashes and a space between them. */
	const char *perf_only;
	/* The first word that is no option starts the program to run, even without "--". */
	bool words_start_command;
	size_t max_words;
	size_t settings_size;
	/* Sets `*status` where success is not 0. */
	struct error *(*run)(void *settings, const struct operands *operands, int *status);
};

/*
 * The option's letter; or 0 if it has none, if a later option has it too, or if perf's command of that name
 * uses it for something else.
 */
char option_letter(const struct command *command, const struct option_spec *spec);

/* The option that is spelt exactly `flag`, which starts with a dash; or NULL. */
const struct option_spec *option_find(const struct command *command, const char *flag);

/* Fills `settings` and `operands` from `arguments`, which end in NULL and must outlive them. */
MUST_USE struct error *options_parse(const struct command *command, char **arguments, void *settings,
				     struct operands *operands, bool *wants_help);

/* Frees the lists that options_parse() made, also after it failed. */
void options_free(const struct command *command, void *settings, struct operands *operands);
