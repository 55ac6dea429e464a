/*
 * The instruction and the source text at each sampled place, for the fields insn, insnlen and srccode. One
 * thread looks them up between windows, once for each frame; then any thread may print them.
 */
#pragma once

#include "analysis/annotation/source_files.h"
#include "arch/disassemble.h"
#include "engine/engine.h"

/* Set `sources.paths`, and zero the rest. */
struct script_code {
	VECTOR(struct sampled_code) by_frame;
	struct source_files sources;
	struct disassembler *disassembler;
	enum arch arch; /* of the disassembler */
};

/* `fields` is a set of enum script_field, and the same in every call. */
MUST_USE struct error *script_code_learn(struct script_code *code, const struct engine *engine,
					 const struct frame *frame, uint64_t fields);

/* Both need a frame that was learnt, and print those of `fields` that are theirs. */
void script_code_instruction(struct buffer *out, const struct script_code *code, const struct frame *frame,
			     uint64_t fields);
void script_code_source(struct buffer *out, const struct script_code *code, const struct frame *frame,
			uint64_t fields);

void script_code_free(struct script_code *code);
