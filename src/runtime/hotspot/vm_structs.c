/* Reads the tables in which HotSpot describes its own types to debuggers. */
#include <stdio.h>

#include "runtime/hotspot/layout.h"

enum {
	MIN_VERSION = 8,
	MAX_VERSION = 25,
	MAX_ROWS = 8192,
	MAX_NAME = 256
};

/* A field that has moved or been renamed has several of these, with one place. */
struct wanted {
	const char *type, *field; /* without a field, the size of the type */
	size_t place;
	uint8_t since, until; /* the versions that must have it */
};

#define IN(first, last, type, field, member) { type, field, offsetof(struct vm_structs, member), first, last }
#define ALWAYS(type, field, member) IN(MIN_VERSION, MAX_VERSION, type, field, member)
#define MAYBE(type, field, member) IN(0, 0, type, field, member)

static const struct wanted wanted[] = {
	ALWAYS("Abstract_VM_Version", "_s_vm_release", statics.release),
	ALWAYS("Abstract_VM_Version", "_s_internal_vm_info_string", statics.description),
	ALWAYS("Abstract_VM_Version", "_vm_major_version", statics.major),
	ALWAYS("StubRoutines", "_call_stub_return_address", statics.call_stub_return),
	ALWAYS("AbstractInterpreter", "_code", statics.interpreter),
	IN(8, 8, "CodeCache", "_heap", statics.code_heap),
	IN(9, 25, "CodeCache", "_heaps", statics.code_heaps),
	MAYBE("PerfMemory", "_prologue", statics.perf_data),
	ALWAYS("Threads", "_number_of_threads", statics.thread_count),
	MAYBE("Threads", "_thread_list", statics.first_thread),
	MAYBE("ThreadsSMRSupport", "_java_thread_list", statics.thread_list),
	MAYBE("ThreadsList", "_length", thread_list.length),
	MAYBE("ThreadsList", "_threads", thread_list.items),
	MAYBE("CompressedOops", "_base", statics.oop_base),
	MAYBE("CompressedOops", "_narrow_oop._base", statics.oop_base),
	MAYBE("CompressedOops", "_shift", statics.oop_shift),
	MAYBE("CompressedOops", "_narrow_oop._shift", statics.oop_shift),

	ALWAYS("JVMFlag", "flags", statics.flags),
	ALWAYS("JVMFlag", "numFlags", statics.flag_count),
	ALWAYS("JVMFlag", NULL, flag.size),
	ALWAYS("JVMFlag", "_name", flag.name),
	ALWAYS("JVMFlag", "_addr", flag.address),
	ALWAYS("JVMFlag", "_flags", flag.origin),
	MAYBE("Flag", "flags", statics.flags),
	MAYBE("Flag", "numFlags", statics.flag_count),
	MAYBE("Flag", NULL, flag.size),
	MAYBE("Flag", "_name", flag.name),
	MAYBE("Flag", "_addr", flag.address),
	MAYBE("Flag", "_flags", flag.origin),

	ALWAYS("GrowableArrayBase", "_len", array.length),
	MAYBE("GenericGrowableArray", "_len", array.length),
	ALWAYS("GrowableArray<int>", "_data", array.items),
	ALWAYS("StubQueue", "_stub_buffer", queue.start),
	ALWAYS("StubQueue", "_buffer_limit", queue.limit),
	ALWAYS("StubQueue", "_queue_end", queue.end),
	ALWAYS("InterpreterCodelet", "_size", queue.codelet_size),
	ALWAYS("InterpreterCodelet", "_description", queue.codelet_name),
	ALWAYS("CodeHeap", "_memory", heap.memory),
	ALWAYS("CodeHeap", "_segmap", heap.map),
	ALWAYS("CodeHeap", "_log2_segment_size", heap.shift),
	ALWAYS("VirtualSpace", "_low_boundary", heap.low),
	ALWAYS("VirtualSpace", "_high_boundary", heap.high),
	ALWAYS("HeapBlock", NULL, heap.block_size),
	ALWAYS("HeapBlock::Header", "_used", heap.is_used),

	ALWAYS("JavaThread", "_anchor", thread.anchor),
	ALWAYS("JavaThread", "_thread_state", thread.state),
	ALWAYS("JavaThread", "_stack_base", thread.stack_base),
	ALWAYS("JavaThread", "_stack_size", thread.stack_size),
	MAYBE("JavaThread", "_next", thread.next),
	ALWAYS("JavaThread", "_osthread", thread.os_thread),
	MAYBE("Thread", "_osthread", thread.os_thread),
	ALWAYS("OSThread", "_thread_id", thread.tid),
	ALWAYS("JavaFrameAnchor", "_last_Java_sp", anchor.stack_pointer),
	ALWAYS("JavaFrameAnchor", "_last_Java_fp", anchor.frame_pointer),
	ALWAYS("JavaFrameAnchor", "_last_Java_pc", anchor.program_counter),
	ALWAYS("JavaCallWrapper", "_anchor", anchor.in_wrapper),

	ALWAYS("CodeBlob", "_name", blob.name),
	ALWAYS("CodeBlob", "_size", blob.size),
	ALWAYS("CodeBlob", "_header_size", blob.header_size),
	ALWAYS("CodeBlob", "_frame_size", blob.frame_size),
	ALWAYS("CodeBlob", "_data_offset", blob.data_offset),
	IN(9, 22, "CodeBlob", "_code_begin", blob.code_begin),
	IN(9, 22, "CodeBlob", "_code_end", blob.code_end),
	IN(8, 8, "CodeBlob", "_code_offset", blob.code_offset),
	IN(23, 25, "CodeBlob", "_code_offset", blob.code_offset),
	IN(25, 25, "CodeBlob", "_mutable_data", blob.mutable_data),
	IN(25, 25, "CodeBlob", "_mutable_data_size", blob.mutable_size),
	IN(25, 25, "CodeBlob", "_relocation_size", blob.relocation_size),

	ALWAYS("nmethod", NULL, nmethod.size),
	ALWAYS("nmethod", "_method", nmethod.method),
	MAYBE("CompiledMethod", "_method", nmethod.method),
	ALWAYS("nmethod", "_compile_id", nmethod.compile_id),
	ALWAYS("nmethod", "_stub_offset", nmethod.stubs),
	ALWAYS("nmethod", "_orig_pc_offset", nmethod.original_pc),
	IN(8, 8, "nmethod", "_deoptimize_offset", nmethod.deopt_offset),
	IN(8, 8, "nmethod", "_deoptimize_mh_offset", nmethod.handle_deopt_offset),
	IN(9, 22, "CompiledMethod", "_deopt_handler_begin", nmethod.deopt_begin),
	IN(9, 22, "CompiledMethod", "_deopt_mh_handler_begin", nmethod.handle_deopt_begin),
	IN(23, 25, "nmethod", "_deopt_handler_offset", nmethod.deopt_offset),
	IN(23, 25, "nmethod", "_deopt_mh_handler_offset", nmethod.handle_deopt_offset),
	IN(8, 24, "nmethod", "_metadata_offset", nmethod.metadata),
	IN(8, 8, "nmethod", "_scopes_data_offset", nmethod.scopes_offset),
	IN(9, 22, "CompiledMethod", "_scopes_data_begin", nmethod.scopes_begin),
	IN(23, 25, "nmethod", "_scopes_data_offset", nmethod.scopes_offset),
	ALWAYS("nmethod", "_scopes_pcs_offset", nmethod.pcs),
	IN(8, 22, "nmethod", "_dependencies_offset", nmethod.dependencies),
	IN(23, 25, "nmethod", "_immutable_data", nmethod.immutable),
	IN(23, 25, "nmethod", "_immutable_data_size", nmethod.immutable_size),
	ALWAYS("PcDesc", NULL, pc_desc.size),
	ALWAYS("PcDesc", "_pc_offset", pc_desc.offset),
	ALWAYS("PcDesc", "_scope_decode_offset", pc_desc.scope),

	ALWAYS("Method", "_constMethod", method.constant_part),
	ALWAYS("ConstMethod", NULL, method.size),
	ALWAYS("ConstMethod", "_constants", method.pool),
	ALWAYS("ConstMethod", "_flags", method.flags),
	MAYBE("ConstMethod", "_flags._flags", method.flags),
	ALWAYS("ConstMethod", "_code_size", method.code_size),
	ALWAYS("ConstMethod", "_name_index", method.name),
	ALWAYS("ConstMethod", "_signature_index", method.signature),
	ALWAYS("ConstantPool", NULL, pool.size),
	ALWAYS("ConstantPool", "_pool_holder", pool.holder),
	ALWAYS("ConstantPool", "_length", pool.length),
	IN(15, 25, "ConstantPool", "_source_file_name_index", pool.source_file),
	IN(8, 14, "InstanceKlass", "_source_file_name_index", class.source_file),
	ALWAYS("Klass", "_name", class.name),
	ALWAYS("Symbol", "_length", symbol.length),
	ALWAYS("Symbol", "_body", symbol.text),
};

struct reader {
	struct runtime_attachment *attachment;
	struct vm_structs *vm;
	const char *missing; /* a symbol */
	struct buffer type, field;
};

static uint64_t *place_of(struct vm_structs *vm, const struct wanted *item)
{
	return (uint64_t *)((char *)vm + item->place);
}

static uint64_t exported(struct reader *reader, const char *name)
{
	uint64_t address = attach_symbol(reader->attachment, name);

	if (!address)
		reader->missing = name;
	return address ? memory_u64(reader->attachment->memory, address) : 0;
}

/* `pointer` is the address of a pointer to the text. Returns NULL if there is none. */
static const char *read_name(struct runtime_memory *memory, uint64_t pointer, struct buffer *out)
{
	uint64_t address = memory_u64(memory, pointer);

	out->size = 0;
	return address && memory_append_string(memory, address, MAX_NAME, out) ? buffer_text(out) : NULL;
}

static void note(struct reader *reader, const char *type, const char *field, uint64_t value)
{
	for (const struct wanted *item = wanted; item < wanted + ARRAY_SIZE(wanted); item++)
		if (!strcmp(item->type, type) &&
		    (field ? item->field && !strcmp(item->field, field) : !item->field))
			*place_of(reader->vm, item) = value;
}

static void read_fields(struct reader *reader)
{
	struct runtime_memory *memory = reader->attachment->memory;
	uint64_t row = exported(reader, "gHotSpotVMStructs");
	uint64_t stride = exported(reader, "gHotSpotVMStructEntryArrayStride");
	uint64_t type_at = exported(reader, "gHotSpotVMStructEntryTypeNameOffset");
	uint64_t field_at = exported(reader, "gHotSpotVMStructEntryFieldNameOffset");
	uint64_t is_static_at = exported(reader, "gHotSpotVMStructEntryIsStaticOffset");
	uint64_t offset_at = exported(reader, "gHotSpotVMStructEntryOffsetOffset");
	uint64_t address_at = exported(reader, "gHotSpotVMStructEntryAddressOffset");

	for (int left = MAX_ROWS; left && stride; left--, row += stride) {
		const char *type = read_name(memory, row + type_at, &reader->type);
		const char *field = read_name(memory, row + field_at, &reader->field);

		if (!type || !field)
			break;
		note(reader, type, field,
		     memory_u64(memory,
				row + (memory_i32(memory, row + is_static_at) ? address_at : offset_at)));
	}
}

static void read_types(struct reader *reader)
{
	struct runtime_memory *memory = reader->attachment->memory;
	uint64_t row = exported(reader, "gHotSpotVMTypes");
	uint64_t stride = exported(reader, "gHotSpotVMTypeEntryArrayStride");
	uint64_t type_at = exported(reader, "gHotSpotVMTypeEntryTypeNameOffset");
	uint64_t size_at = exported(reader, "gHotSpotVMTypeEntrySizeOffset");
	const char *type;

	for (int left = MAX_ROWS; left && (type = read_name(memory, row + type_at, &reader->type));
	     left--, row += stride)
		note(reader, type, NULL, memory_u64(memory, row + size_at));
}

/* JDK 8 gives the version of its VM, which is 25, where later ones give their own. */
static uint32_t read_version(struct reader *reader)
{
	struct runtime_attachment *attachment = reader->attachment;
	const struct vm_structs *vm = reader->vm;
	const char *release = read_name(attachment->memory, vm->statics.release, &reader->type) ?: "";
	uint32_t major = strtoul(release, NULL, 10);

	if (vm->statics.code_heap == ABSENT) {
		snprintf(attachment->version, sizeof(attachment->version), "%.*s",
			 (int)strspn(release, "0123456789."), release);
		return major;
	}
	major = major > 17 ? major - 17 : 0;
	snprintf(attachment->version, sizeof(attachment->version), "%u", major);
	return major;
}

static enum attach_result read_tables(struct reader *reader, struct hotspot_layout *layout)
{
	struct runtime_attachment *attachment = reader->attachment;
	const struct vm_structs *vm = reader->vm;

	read_fields(reader);
	read_types(reader);
	if (reader->missing)
		return attach_refuse(attachment, "it does not export %s; use --jit=agent", reader->missing);
	/* Constructors fill the tables in order, and this is among the last rows. */
	if (attachment->memory->failed || vm->statics.major == ABSENT)
		return ATTACH_LATER;

	const char *description = read_name(attachment->memory, vm->statics.description, &reader->type);

	if (description && strstr(description, " Zero VM"))
		return attach_refuse(attachment, "the Zero VM has no machine frames; use the server VM");
	if (attachment->memory->failed || (vm->statics.call_stub_return != ABSENT &&
					   !memory_u64(attachment->memory, vm->statics.call_stub_return)))
		return ATTACH_LATER;
	layout->version = read_version(reader);
	if (layout->version < MIN_VERSION || layout->version > MAX_VERSION)
		return attach_refuse(attachment, "it knows JDK %d to %d; use --jit=agent", MIN_VERSION,
				     MAX_VERSION);
	for (const struct wanted *item = wanted; item < wanted + ARRAY_SIZE(wanted); item++)
		if (layout->version >= item->since && layout->version <= item->until &&
		    *place_of(reader->vm, item) == ABSENT)
			return attach_refuse(attachment, "its VMStructs tables lack %s%s%s; use --jit=agent",
					     item->type, item->field ? "::" : "", item->field ?: "");
	return ATTACH_DONE;
}

enum attach_result vm_structs_read(struct runtime_attachment *attachment, struct hotspot_layout *layout)
{
	struct reader reader = { attachment, &layout->vm };

	memset(&layout->vm, 0xff, sizeof(layout->vm));

	enum attach_result result = read_tables(&reader, layout);

	buffer_free(&reader.type);
	buffer_free(&reader.field);
	return result;
}

bool hotspot_text_starts(struct runtime_memory *memory, uint64_t address, const char *prefix, size_t size)
{
	size_t same = 0;
	char byte;

	while (same < size && memory_peek(memory, address + same, &byte, 1) && byte == prefix[same])
		same++;
	return same == size;
}
