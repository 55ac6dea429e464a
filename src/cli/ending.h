/* Passing on how a command ended, so that whoever waits for sonde sees what they would have seen of it. */
#pragma once

#include "base/notes.h"
#include "record/target/target.h"

/* As a shell gives it. */
int ending_status(struct target_ending end);

/* Adds a note if the command was left running. */
void ending_note(struct target_ending end, struct notes *notes);

/* Dies by the command's signal if there was one, so that a shell loop stops at Ctrl-C. Else its status. */
int ending_pass_on(struct target_ending end);
