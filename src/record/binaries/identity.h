/*
 * Says which build each executable mapping held, while the recording runs.
 *
 * The recorder sees a mapping some milliseconds after it was made, so the file that it then reads counts
 * only if it cannot have been rewritten in between. Otherwise the mapping is marked as gone: no name is
 * better than the name from another build.
 */
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "base/interner.h"
#include "format/perf_abi.h"
#include "record/binaries/copier.h"
#include "record/counters/exec_notifier.h"

/* The latest that is known of one inode. Times are on the recording's clock. */
struct inode_history {
	bool announced; /* a chunk was written */
	bool gone;
	uint64_t since, checked; /* `file` was its content over this span */
	struct mapped_file file;
};

/*
 * How far a file was searched in vain for ELF files inside it. A .NET bundle is mapped in hundreds of places.
 */
struct member_search {
	struct file_version version;
	uint64_t searched;
};

struct path_identity {
	struct build_id id;
	bool is_kernel;
};

struct process_exit {
	uint32_t pid;
	uint64_t time;
};

/*
 * Starts out zeroed but for `clock`. The owner may set up `notifier` and `copier`, which are then freed with
 * it.
 */
struct identities {
	clockid_t clock;
	struct exec_notifier notifier;
	struct copier *copier; /* or NULL */
	MAP(struct inode_history) inodes;
	MAP(struct member_search) searches; /* by inode too */
	MAP(struct path_identity) paths;
	VECTOR(struct file_mapping) new_mappings;
	VECTOR(struct process_exit) new_exits;
	struct buffer records; /* made here, for the caller to take and empty */
};

/* Makes a build-id record, unless the path has that id already or the id is empty. */
MUST_USE struct error *identities_name(struct identities *identities, const char *path,
				       const struct build_id *id, bool is_kernel);

/* Takes note of an MMAP2, FORK or EXIT record. `time` is from its stamp. */
MUST_USE struct error *identities_observe(struct identities *identities,
					  const struct perf_event_header *record, uint64_t time);

/* Reads the files of the mappings observed since the last call, and makes their records. */
MUST_USE struct error *identities_settle(struct identities *identities);

/* Waits for the copier's copies, and ends it. */
void identities_finish(struct identities *identities, struct notes *notes);

/* Appends the last id of each path. */
void identities_encode_table(const struct identities *identities, struct buffer *table);

void identities_free(struct identities *identities);
