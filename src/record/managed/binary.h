/*
 * The binaries that hold a runtime: recognising one as it is mapped, and attaching to a process that has it.
 */
#pragma once

#include "record/system/mapped_file.h"
#include "runtime/attach.h"

/* Zeroed, it is empty and ready. */
struct runtime_binaries {
	MAP(const struct runtime *) known; /* NULL for a file without a runtime */
	struct interner paths;
	struct runtime_memory memory; /* made by the first attachment */
};

/*
 * Sets `*runtime` to what the mapped file holds, or to NULL. With a runtime, it sets `*file` too, whose path
 * lasts as long as `binaries`. A new file is read only if `may_read`.
 */
MUST_USE struct error *runtime_binaries_recognise(struct runtime_binaries *binaries,
						  const struct mmap_record *mmap, bool may_read,
						  const struct runtime **runtime, struct file_mapping *file);

/*
 * Tries once. The caller zeroes the attachment, and sets its `layout` and `is_launched`. A process that has
 * ended gives ATTACH_LATER.
 */
MUST_USE struct error *runtime_binaries_attach(struct runtime_binaries *binaries,
					       const struct runtime *runtime, const struct file_mapping *file,
					       struct runtime_attachment *attachment,
					       enum attach_result *result);

/* Whether sonde may not read the memory of the process. If so, this sets the attachment's `problem`. */
bool runtime_process_is_closed(const struct file_mapping *file, struct runtime_attachment *attachment);

void runtime_binaries_free(struct runtime_binaries *binaries);
