/*
 * A recorder in a process of its own, whose stream becomes this process's standard input. So the ring buffers
 * are drained on time however long the reader takes over symbols or the screen, and the command is ended
 * properly even if the reader is killed.
 */
#pragma once

#include "base/buffer.h"
#include "cli/options/record.h"

/* Starts out zeroed. */
struct live_recorder {
	pid_t pid; /* 0 once it is waited for */
	bool failed; /* it has said why */
	int control_fd;

	/* What the recorder and the command would have written to the terminal. */
	int output_fd; /* or -1 */
	struct buffer output; /* only the end of it */
	bool output_is_cut;
	size_t scanned;
	struct notes notes; /* the recorder's own lines among it */
};

/*
 * With `owns_terminal`, the command is kept away from the terminal: its output is collected and its input is
 * empty. No other thread may be running.
 */
MUST_USE struct error *live_recorder_start(struct live_recorder *recorder,
					   const struct record_settings *settings, char **command,
					   bool owns_terminal);

/* Does not wait. */
MUST_USE struct error *live_recorder_collect_output(struct live_recorder *recorder);

/*
 * Has the recorder end its stream and begin a new one, which stands on its own, while sampling goes on. Sets
 * `*next_fd` to where that will come, or to -1 if the recorder has ended.
 */
MUST_USE struct error *live_recorder_next_segment(struct live_recorder *recorder, int *next_fd);

/* In bytes: what this process and the recorder have allocated and touched. */
uint64_t live_recorder_memory(const struct live_recorder *recorder);

/* Waits for the recorder to end, and with `ask` first tells it to. Drops the rest of its stream. */
void live_recorder_stop(struct live_recorder *recorder, bool ask);

/* Stops it, and passes the collected output on to stderr. Suits CLEANUP. */
void live_recorder_finish(struct live_recorder *recorder);
