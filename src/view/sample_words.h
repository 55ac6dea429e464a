/* The bit fields and small numbers of records, spelled out. */
#pragma once

#include "arch/arch.h"
#include "format/data_source.h"
#include "format/sample.h"
#include "view/json.h"

/* Each writes one JSON object. */
void data_source_json(struct json *json, const char *key, uint64_t source);
void transaction_json(struct json *json, const char *key, uint64_t transaction);

/* perf's name, such as "COND", or NULL if the CPU did not say. */
const char *branch_type_name(const struct sample_branch *branch);

enum {
	REGISTER_NAME_SIZE = 16
};

/* The architecture's name for a bit of a register mask, or "reg7" written into `scratch`. */
const char *register_name(enum arch arch, unsigned number, char scratch[REGISTER_NAME_SIZE]);

/* "r-x" for PROT_READ | PROT_EXEC. */
const char *protection_text(uint32_t protection);

/* For a place in the list of a NAMESPACES record. */
const char *namespace_name(uint64_t index);

/* "user", "kernel" and so on for a record's CPU mode; NULL if it is unknown. */
const char *mode_name(uint8_t mode);
