#include "runtime/v8/layout.h"

#include <elf.h>
#include <stdio.h>

#define FLAGS_ADVICE \
	"start Node with --perf-prof --interpreted-frames-native-stack, and sonde reads its jitdump"

/* clang-format off */
static const struct v8_version versions[] = {
	{ 18, 10, 2,
	  .exit_frame = 0x70, .outermost_entry = 0x90, .fast_call_frame = 0x100, .fast_call_address = 0x108,
	  .gc_state = 40, .builtin_entry_size = 28, .code_data = 16, .code_positions = 24, .code_flags = 48,
	  .code_size = 40, .regexp_kind = 3, .bytecode_positions = 32, .script_flags = 96,
	  .wasm = { 312, 432, 32, 48, 16, 2 } },
	{ 20, 11, 3,
	  .top = 0x110, .exit_frame = 0x70, .outermost_entry = 0x90, .fast_call_frame = 0xf0,
	  .fast_call_address = 0xf8, .gc_state = 24, .builtin_entry_size = 32, .code_data = 16,
	  .code_positions = 24, .code_flags = 48, .code_size = 56, .code_start = 40, .regexp_kind = 3,
	  .bytecode_positions = 32, .script_flags = 104, .names_column = true,
	  .wasm = { 200, 320, 24, 44, 80, 2 } },
	{ 22, 12, 4,
	  .top = 0x170, .exit_frame = -0x60, .outermost_entry = 0x38, .fast_call_frame = 0xf0,
	  .fast_call_address = 0xf8, .gc_state = 24, .builtin_entry_size = 12, .code_data = 8,
	  .code_positions = 16, .code_flags = 48, .code_size = 52, .code_start = 40, .regexp_kind = 3,
	  .bytecode_positions = 24, .script_flags = 104, .names_column = true,
	  .wasm = { 200, 408, 24, 44, 80, 2 }, .maglev = { 0, "5333213432103311111111111111111101111121" } },
	{ 24, 13, 6,
	  .top = 0x1a0, .exit_frame = -0x60, .outermost_entry = 0x38, .fast_call_frame = 0x128,
	  .fast_call_address = 0x120, .gc_state = 24, .entry_saves_fast_call = true, .builtin_entry_size = 12,
	  .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56, .code_start = 40,
	  .regexp_kind = 3, .bytecode_positions = 24, .script_flags = 104, .has_plain_scope_flags = true,
	  .names_column = true, .marks_context = true, .regexp_mark = '>',
	  .wasm = { 240, 328, 32, 56, 96, 2 }, .maglev = { 4, "643321343331003311101111111111111111101111121" } },
	{ 25, 14, 1,
	  .top = 0x1a8, .exit_frame = -0x60, .outermost_entry = 0x38, .fast_call_frame = 0x130,
	  .fast_call_address = 0x128, .gc_state = 24, .entry_saves_fast_call = true, .builtin_entry_size = 12,
	  .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56, .code_start = 40,
	  .regexp_kind = 3, .bytecode_positions = 24, .script_flags = 104, .has_plain_scope_flags = true,
	  .has_unsigned_offsets = true, .names_column = true, .marks_context = true, .marks_osr = true,
	  .regexp_mark = '>', .wasm = { 240, 328, 32, 56, 100, 3 } },
	{ 26, 14, 6,
	  .top = 0x1a8, .exit_frame = -0x60, .outermost_entry = 0x38, .fast_call_frame = 0x130,
	  .fast_call_address = 0x128, .gc_state = 24, .entry_saves_fast_call = true, .builtin_entry_size = 12,
	  .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56, .code_start = 40,
	  .regexp_kind = 4, .bytecode_positions = 24, .script_flags = 104, .has_plain_scope_flags = true,
	  .has_unsigned_offsets = true, .names_column = true, .marks_context = true, .marks_osr = true,
	  .regexp_mark = '<', .wasm = { 232, 320, 32, 56, 120, 3 } },
};
/* clang-format on */

enum {
	REQUIRED = INT32_MIN,
	MAX_SEGMENTS = 64
};

/* A constant has the first of these names that the binary defines. */
struct constant {
	size_t member;
	int32_t otherwise;
	const char *names[3];
};

#define AT(member) offsetof(struct v8_layout, member)

static const struct constant constants[] = {
	{ AT(types.function), REQUIRED, { "type_JSFunction__JS_FUNCTION_TYPE" } },
	{ AT(types.shared), REQUIRED, { "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" } },
	{ AT(types.scope), REQUIRED, { "type_ScopeInfo__SCOPE_INFO_TYPE" } },
	{ AT(types.script), REQUIRED, { "type_Script__SCRIPT_TYPE" } },
	{ AT(types.bytecode), REQUIRED, { "type_BytecodeArray__BYTECODE_ARRAY_TYPE" } },
	{ AT(types.code), REQUIRED, { "type_Code__CODE_TYPE" } },
	{ AT(types.instructions),
	  REQUIRED,
	  { "type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE" } },
	{ AT(types.debug_info), REQUIRED, { "type_DebugInfo__DEBUG_INFO_TYPE" } },
	{ AT(types.shared_wrapper),
	  -1,
	  { "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE" } },
	{ AT(types.code_wrapper), -1, { "type_CodeWrapper__CODE_WRAPPER_TYPE" } },
	{ AT(types.regexp), REQUIRED, { "type_JSRegExp__JS_REG_EXP_TYPE" } },
	{ AT(types.fixed_array), REQUIRED, { "type_FixedArray__FIXED_ARRAY_TYPE" } },
	{ AT(types.regexp_data), -1, { "type_IrRegExpData__IR_REG_EXP_DATA_TYPE" } },
	{ AT(types.wasm_module), -1, { "type_WasmModuleObject__WASM_MODULE_OBJECT_TYPE" } },
	{ AT(types.wasm_instance), -1, { "type_WasmInstanceObject__WASM_INSTANCE_OBJECT_TYPE" } },
	{ AT(function_shared), REQUIRED, { "class_JSFunction__shared__SharedFunctionInfo" } },
	{ AT(shared_name),
	  REQUIRED,
	  { "class_SharedFunctionInfo__name_or_scope_info__Object",
	    "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
	    "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_" } },
	{ AT(shared_script),
	  REQUIRED,
	  { "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	    "class_SharedFunctionInfo__script__Tagged_HeapObject_" } },
	{ AT(shared_flags), REQUIRED, { "class_SharedFunctionInfo__flags__int" } },
	{ AT(scope_variables), REQUIRED, { "scopeinfo_idx_first_vars" } },
	/* Node 18 does not export these four. */
	{ AT(deopt_literals), 2, { "DeoptimizationDataLiteralArrayIndex" } },
	{ AT(deopt_id), 5, { "DeoptimizationDataOptimizationIdIndex" } },
	{ AT(deopt_shared),
	  6,
	  { "DeoptimizationDataSharedFunctionInfoIndex", "DeoptimizationDataWrappedSharedFunctionInfoIndex",
	    "DeoptimizationDataSharedFunctionInfoWrapperIndex" } },
	{ AT(deopt_inlining), 7, { "DeoptimizationDataInliningPositionsIndex" } },
	{ AT(bytecode_start), REQUIRED, { "class_BytecodeArray__data__uintptr_t" } },
	{ AT(code_header),
	  REQUIRED,
	  { "class_InstructionStream__instruction_start__uintptr_t",
	    "class_Code__instruction_start__uintptr_t" } },
	{ AT(baseline_kind), REQUIRED, { "CodeKindBaseline" } },
	{ AT(wasm_marker), -1, { "frametype_WasmFrame" } },
	{ AT(wasm_native_module),
	  -1,
	  { "class_Script__wasm_managed_native_module__Object",
	    "class_Script__wasm_managed_native_module__Tagged_Object_" } },
};

static int32_t read_symbol(struct runtime_attachment *attachment, const char *name, int32_t otherwise)
{
	uint64_t address = attach_symbol(attachment, name);

	return address ? memory_i32(attachment->memory, address) : otherwise;
}

static int32_t read_constant(struct runtime_attachment *attachment, const struct constant *constant)
{
	int32_t value = REQUIRED;
	char name[128];

	for (size_t i = 0; i < ARRAY_SIZE(constant->names) && constant->names[i] && value == REQUIRED; i++) {
		snprintf(name, sizeof(name), "v8dbg_%s", constant->names[i]);
		value = read_symbol(attachment, name, REQUIRED);
	}
	return value == REQUIRED ? constant->otherwise : value;
}

static void read_segments(struct runtime_attachment *attachment, struct v8_layout *layout)
{
	uint64_t base = attachment->binary.base, bias = 0;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	memory_read(attachment->memory, base, &header, sizeof(header));
	layout->is_relocated = header.e_type == ET_DYN;
	for (size_t i = 0; i < min_u64(header.e_phnum, MAX_SEGMENTS); i++) {
		memory_read(attachment->memory, base + header.e_phoff + i * sizeof(segment), &segment,
			    sizeof(segment));
		if (segment.p_type != PT_LOAD)
			continue;
		if (!layout->binary.start)
			bias = base - (segment.p_vaddr - segment.p_offset);
		layout->binary = (struct v8_range){ base, bias + segment.p_vaddr + segment.p_memsz };
		if (segment.p_flags & PF_W)
			layout->writable =
				(struct v8_range){ layout->writable.start ?: bias + segment.p_vaddr,
						   layout->binary.end };
	}
}

enum attach_result v8_attach(struct runtime_attachment *attachment)
{
	struct v8_layout *layout = attachment->layout;
	int32_t major = read_symbol(attachment, "_ZN2v88internal7Version6major_E", 0);
	int32_t minor = read_symbol(attachment, "_ZN2v88internal7Version6minor_E", 0);
	int32_t tagged_size = read_symbol(attachment, "v8dbg_TaggedSize", 0);
	const char *missing = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		int32_t value = read_constant(attachment, &constants[i]);

		memcpy((char *)layout + constants[i].member, &value, sizeof(value));
		if (value == REQUIRED)
			missing = constants[i].names[0];
	}
	read_segments(attachment, layout);
	if (attachment->memory->failed)
		return ATTACH_LATER;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			layout->version = versions[i];
	if (!layout->version.node) {
		snprintf(attachment->version, sizeof(attachment->version), "with V8 %d.%d", major, minor);
		return attach_refuse(attachment,
				     "it knows the V8 of Node 18, 20, 22 and 24 to 26; " FLAGS_ADVICE);
	}
	snprintf(attachment->version, sizeof(attachment->version), "%d", layout->version.node);
	if (tagged_size != sizeof(uint64_t))
		return attach_refuse(attachment, "this build compresses its pointers; " FLAGS_ADVICE);
	if (missing)
		return attach_refuse(attachment, "this build lacks v8dbg_%s; " FLAGS_ADVICE, missing);
	/* Where an instance has no constant, its type comes just before that of a memory and a module. */
	if (layout->types.wasm_instance < 0 && layout->types.wasm_module > 0)
		layout->types.wasm_instance = layout->types.wasm_module - 2;
	return ATTACH_DONE;
}
