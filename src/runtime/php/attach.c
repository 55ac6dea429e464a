/* Takes the version from PHP's modules, and holds that version's layout against the process. */
#include <elf.h>
#include <stdio.h>

#include "runtime/php/binary.h"

enum {
	VM_KIND_CALL = 1,
	VM_KIND_HYBRID = 4,
	API_8_5 = 20250925
};

static const struct php_offsets versions[] = {
	{ 20200930, 432, 488, 68, 72, 144, 152, 64, 192 }, /* 8.0 */
	{ 20210902, 432, 488, 68, 72, 144, 152, 64, 184 }, /* 8.1 */
	{ 20220829, 432, 488, 80, 88, 152, 160, 80, 184 }, /* 8.2 */
	{ 20230831, 432, 488, 76, 80, 144, 152, 80, 184 }, /* 8.3 */
	{ 20240924, 432, 488, 96, 104, 168, 176, 96, 184 }, /* 8.4 */
	{ API_8_5, 456, 512, 96, 104, 168, 176, 96, 184 },
};

static void name_version(struct runtime_attachment *attachment, uint64_t module)
{
	char text[sizeof(attachment->version)] = "";

	memory_read(attachment->memory, memory_u64(attachment->memory, module + MODULE_VERSION), text,
		    sizeof(text) - 1);
	snprintf(attachment->version, sizeof(attachment->version), "%.*s",
		 (int)strspn(text, "0123456789.-+~abcdefghijklmnopqrstuvwxyzRC"), text);
}

/* From 8.5 on, the other kinds pass the opline from handler to handler, in no fixed register. */
static enum php_opline find_opline(const struct runtime_attachment *attachment, uint32_t api)
{
	unsigned kind = php_binary_constant(attachment, "zend_vm_kind");

	if (kind == VM_KIND_HYBRID)
		return OPLINE_IN_REGISTER;
	return kind == VM_KIND_CALL && api < API_8_5 ? OPLINE_IN_FRAME : OPLINE_UNKNOWN;
}

static void find_addresses(const struct runtime_attachment *attachment, struct php_layout *layout)
{
	layout->executor_globals = attach_variable(attachment, "executor_globals");
	layout->execute_hook = attach_variable(attachment, "zend_execute_ex");
	layout->frameless_functions = attach_variable(attachment, "zend_flf_functions");
	layout->shared_globals = attach_variable(attachment, "smm_shared_globals");
	layout->loader_debug = attach_dynamic_value(attachment, DT_DEBUG);
	layout->loop = php_binary_function(attachment, "execute_ex");
	layout->entries[ENTRY_SCRIPT] = php_binary_function(attachment, "zend_execute");
	layout->entries[ENTRY_CALLBACK] = php_binary_function(attachment, "zend_call_function");
	layout->entries[ENTRY_GENERATOR] = php_binary_function(attachment, "zend_generator_resume");
	layout->loop_frame = php_binary_frame(attachment, layout->loop.start);
	layout->opline = find_opline(attachment, layout->at.api);
}

/* Core's functions come first. disable_functions leaves holes, whose type is 0. */
static uint64_t first_function(struct runtime_memory *memory, uint64_t table)
{
	uint64_t bucket = memory_u64(memory, table + TABLE_BUCKETS);

	for (uint32_t left = min_u64(memory_u32(memory, table + TABLE_USED), 32); left--;
	     bucket += BUCKET_SIZE)
		if (memory_u8(memory, bucket + 8))
			return memory_u64(memory, bucket);
	return 0;
}

/* The executor's fields are set when a request begins, which never happens in FPM's master. */
static enum attach_result verify(struct runtime_attachment *attachment, uint64_t core)
{
	const struct php_layout *layout = attachment->layout;
	struct runtime_memory *memory = attachment->memory;
	uint64_t table =
		memory_u64(memory, attach_variable(attachment, "compiler_globals") + CG_FUNCTION_TABLE);
	uint64_t function = first_function(memory, table),
		 module = memory_u64(memory, function + layout->at.module);
	uint64_t limit = layout->executor_globals + EG_SYMTABLE_CACHE_LIMIT,
		 own_limit = memory_u64(memory, limit);
	uint64_t own_table = memory_u64(memory, layout->executor_globals + layout->at.function_table);
	bool is_running = memory_u64(memory, layout->executor_globals + layout->at.current_execute_data);

	if (memory->failed)
		return ATTACH_LATER;
	if (memory_u8(memory, function + FUNCTION_TYPE) != TYPE_INTERNAL || module != core ||
	    (own_limit && own_limit != limit) || ((own_table || is_running) && own_table != table))
		return attach_refuse(attachment,
				     "its structures are not those of that release; use an unpatched build");
	return ATTACH_DONE;
}

enum attach_result php_attach(struct runtime_attachment *attachment)
{
	struct php_layout *layout = attachment->layout;
	struct runtime_memory *memory = attachment->memory;

	if (!attach_symbol(attachment, "zend_ast_process"))
		return attach_refuse(attachment, "it is older than PHP 7, and sonde knows 8.0 to 8.5");
	layout->module_registry = attach_variable(attachment, "module_registry");

	/* Core comes first, and has only the engine's version. */
	uint64_t core = php_find_module(memory, layout->module_registry, "core");
	uint64_t standard = php_find_module(memory, layout->module_registry, "standard");

	if (!core || !standard)
		return ATTACH_LATER;
	name_version(attachment, standard);

	uint32_t api = memory_u32(memory, core + MODULE_API);

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].api == api)
			layout->at = versions[i];
	if (memory->failed)
		return ATTACH_LATER;
	if (!layout->at.api)
		return attach_refuse(attachment,
				     "sonde knows the releases of PHP 8.0 to 8.5, and this has API %u", api);
	if (memory_u8(memory, core + MODULE_ZTS) || !attach_symbol(attachment, "executor_globals"))
		return attach_refuse(attachment,
				     "it is a thread-safe (ZTS) build; use one without --enable-zts");
	find_addresses(attachment, layout);
	return verify(attachment, core);
}
