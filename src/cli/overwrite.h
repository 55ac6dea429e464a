/* What no output may take the place of, under whatever name or link: a recording, or a program. */
#pragma once

#include "base/error.h"
#include "record/file_kind.h"

/*
 * `kind` is what the output holds, and FILE_OTHER for a report. Recordings may follow recordings, and
 * archives archives, since the earlier one is kept. `command` is the one that sonde is about to run, or NULL.
 */
MUST_USE struct error *overwrite_check(const char *path, enum file_kind kind, char *const *command);

/* Refuses the recording that the output is made from, also one that is yet to be written. */
MUST_USE struct error *overwrite_check_source(const char *path, const char *recording);

/* Refuses the name that an earlier file is about to get, as the new `recording` takes its place. */
MUST_USE struct error *overwrite_check_backup(const char *path, const char *recording);
