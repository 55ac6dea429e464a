/*
 * From 3.3 on, Ruby exports no pointer to its VM, and it never exported its table of IDs. So both are
 * searched for among the binary's variables, by what they point to. The version's layout must then lead to
 * objects that every VM has.
 */
#include <elf.h>

#include "runtime/ruby/object.h"

enum {
	MAX_VERSION_SIZE = 12,
	MAX_SEGMENTS = 64,
	MAX_SEARCH = 1 << 20, /* bytes to either side of a known variable */
	MAX_RACTOR_SIZE = 4096,
	MAX_EARLY_SERIAL = 2048,
	SHAPES_WITHIN = 2048 /* bytes from the start of the VM */
};

struct search {
	struct ruby_heap heap;
	uint64_t data_start, data_end;
};

static bool read_segments(struct search *search, struct ruby_layout *layout, uint64_t base)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint64_t bias = 0;

	memory_read(search->heap.memory, base, &header, sizeof(header));
	for (size_t i = 0; i < min_u64(header.e_phnum, MAX_SEGMENTS); i++) {
		memory_read(search->heap.memory, base + header.e_phoff + i * sizeof(segment), &segment,
			    sizeof(segment));
		if (segment.p_type != PT_LOAD)
			continue;
		if (!layout->start) {
			layout->start = base;
			bias = base - (segment.p_vaddr - segment.p_offset);
		}
		layout->end = bias + segment.p_vaddr + segment.p_memsz;
		if (segment.p_flags & PF_W) {
			search->data_start = search->data_start ?: (bias + segment.p_vaddr) & ~7ULL;
			search->data_end = layout->end;
		}
	}
	return search->data_start && !search->heap.memory->failed;
}

/* Returns the variable nearest to `near` whose value passes the test, or 0. */
static uint64_t find_variable(const struct search *search, uint64_t near,
			      bool (*test)(struct ruby_heap heap, uint64_t value))
{
	struct runtime_memory *memory = search->heap.memory;

	for (uint64_t step = 1; step < MAX_SEARCH / 4; step++) {
		uint64_t variable = (near & ~7ULL) + (step % 2 ? -(step / 2 * 8) : step / 2 * 8);

		if (variable < search->data_start || variable >= search->data_end)
			continue;

		uint64_t value = memory_u64(memory, variable);
		bool is_found = ruby_is_pointer(value) && test(search->heap, value) && !memory->failed;

		memory->failed = false;
		if (is_found)
			return variable;
	}
	return 0;
}

static bool is_vm(struct ruby_heap heap, uint64_t vm)
{
	uint64_t self = memory_u64(heap.memory, vm + VM_SELF);

	return ruby_type_of(heap, &self) == TYPE_DATA && memory_u64(heap.memory, self + DATA_POINTER) == vm &&
	       memory_u64(heap.memory, memory_u64(heap.memory, vm + VM_MAIN_THREAD) + THREAD_VM) == vm;
}

/* An operator of one character has that character as its ID. */
static bool is_id_table(struct ruby_heap heap, uint64_t table)
{
	return !ruby_is_in_binary(heap.layout, table) &&
	       ruby_string_equals(heap, ruby_array_at(heap, ruby_array_at(heap, table, 0), 2ULL * '+'), "+");
}

static uint32_t find_serial(struct ruby_heap heap, const char *name)
{
	for (uint32_t serial = 1; serial < MAX_EARLY_SERIAL && !heap.memory->failed; serial++)
		if (ruby_string_equals(heap, ruby_serial_name(heap, serial), name))
			return serial;
	return 0;
}

static bool names_the_vm(struct ruby_heap heap)
{
	uint64_t self = memory_u64(heap.memory, heap.layout->vm + VM_SELF);
	struct buffer name = { 0 };

	ruby_append_owner(heap, memory_u64(heap.memory, self + OBJECT_CLASS), &name);

	bool is_right = !strcmp(buffer_text(&name), "RubyVM#");

	buffer_free(&name);
	heap.memory->failed = false;
	return is_right;
}

static bool find_class_names(struct ruby_heap heap, struct ruby_layout *layout)
{
	if (layout->version.class_names != NAMES_IN_CLASS) {
		layout->path_serial = find_serial(heap, "__classpath__");
		layout->attached_serial = find_serial(heap, "__attached__");
	}
	if (layout->version.class_names != NAMES_BY_SHAPE)
		return names_the_vm(heap);

	/* The VM has the array of shapes, and next to it the root shape, which is the array's first. */
	for (uint64_t at = layout->vm; at < layout->vm + SHAPES_WITHIN; at += 8) {
		layout->shapes = memory_u64(heap.memory, at);
		if (ruby_is_pointer(layout->shapes) && layout->shapes == memory_u64(heap.memory, at + 8) &&
		    names_the_vm(heap))
			return true;
	}
	return false;
}

/* The main thread and the main Ractor are the first in their lists. */
static bool measure_ractor(struct runtime_memory *memory, struct ruby_layout *layout, uint64_t thread)
{
	uint64_t ractor = memory_u64(memory, layout->vm + VM_MAIN_RACTOR);
	uint64_t threads = memory_u64(memory, thread + LIST_PREVIOUS) - ractor;
	uint64_t node = memory_u64(memory, layout->vm + VM_RACTORS) - ractor;

	layout->ractor_threads = threads;
	layout->ractor_node = node;
	return threads < node && node < MAX_RACTOR_SIZE &&
	       memory_u64(memory, thread + THREAD_RACTOR) == ractor &&
	       memory_u64(memory, ractor + node - RACTOR_RUNNING_BEFORE_NODE + 8) == thread;
}

/* A stack starts with a dummy frame. Unless it is a fiber's, the main thread's has code of its own. */
static bool check_context(struct ruby_heap heap, uint64_t thread, uint64_t context)
{
	const struct ruby_version *version = &heap.layout->version;
	struct runtime_memory *memory = heap.memory;
	uint64_t frame = memory_u64(memory, context + CONTEXT_STACK) +
			 8 * memory_u64(memory, context + CONTEXT_STACK_WORDS) - version->frame_size;
	uint64_t machine_start = memory_u64(memory, context + version->context_machine_stack);
	uint64_t machine_size = memory_u64(memory, context + version->context_machine_stack + 16);
	uint64_t iseq = memory_u64(memory, frame + FRAME_ISEQ);

	if (memory_u64(memory, context + CONTEXT_THREAD) != thread || machine_size < 4096 ||
	    machine_size >= machine_start ||
	    (memory_u64(memory, memory_u64(memory, frame + FRAME_ENV)) & MAGIC_MASK) != MAGIC_DUMMY)
		return false;
	if (!iseq)
		return true;

	uint64_t body = memory_u64(memory, iseq + ISEQ_BODY);

	return ruby_type_of(heap, &iseq) == TYPE_ISEQ &&
	       ruby_string_equals(heap, memory_u64(memory, body + BODY_LABEL), "<main>") &&
	       memory_u64(memory, body + version->body_parent + 8) == iseq;
}

/* Returns what is not as the version's layout has it, or NULL. */
static const char *find_mismatch(const struct search *search, struct ruby_layout *layout, uint64_t near)
{
	struct runtime_memory *memory = search->heap.memory;
	uint64_t thread = memory_u64(memory, layout->vm + VM_MAIN_THREAD);

	if (!measure_ractor(memory, layout, thread))
		return "Ractors";
	if (!check_context(search->heap, thread, memory_u64(memory, thread + layout->version.thread_context)))
		return "threads";
	layout->ids = find_variable(search, near, is_id_table);
	if (!layout->ids)
		return "symbols";
	return find_class_names(search->heap, layout) ? NULL : "classes";
}

/*
 * The VM may be collecting, switching fibers or ending, so a mismatch counts only if all of this stood
 * still.
 */
static bool is_settled(struct ruby_heap heap)
{
	struct runtime_memory *memory = heap.memory;
	uint64_t vm = heap.layout->vm, thread = memory_u64(memory, vm + VM_MAIN_THREAD);
	uint64_t context = memory_u64(memory, thread + heap.layout->version.thread_context);

	return memory_u64(memory, vm + VM_RACTORS) != vm + VM_RACTORS &&
	       memory_is_unchanged(memory, vm, 48) && memory_is_unchanged(memory, thread, 56) &&
	       (!ruby_is_pointer(context) || memory_u64(memory, context + CONTEXT_STACK));
}

static enum attach_result read_version(struct runtime_attachment *attachment, struct ruby_layout *layout)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t text = attach_symbol(attachment, "ruby_version");
	uint64_t patch_level = attach_symbol(attachment, "ruby_patchlevel");

	if (!text || !patch_level)
		return attach_refuse(attachment,
				     "it does not export its version; use a build of CRuby that does");
	memory_read(memory, text, attachment->version, MAX_VERSION_SIZE);
	attachment->version[strspn(attachment->version, "0123456789.")] = '\0';

	const struct ruby_version *version = ruby_version_find(attachment->version);
	bool is_release = memory_i32(memory, patch_level) >= 0;

	if (memory->failed)
		return ATTACH_LATER;
	if (!version || !is_release)
		return attach_refuse(attachment,
				     "it knows only the releases from 3.1 to 4.0%s; use one of them",
				     is_release ? "" : ", and this is a development build");
	layout->version = *version;
	return ATTACH_DONE;
}

enum attach_result ruby_attach(struct runtime_attachment *attachment)
{
	struct ruby_layout *layout = attachment->layout;
	struct runtime_memory *memory = attachment->memory;
	struct search search = { { layout, memory } };
	enum attach_result result = read_version(attachment, layout);

	if (result != ATTACH_DONE)
		return result;

	/* The first is set when the VM is nearly up, and has a value at first. The second is next to the
	 * VM's. */
	uint64_t late = attach_symbol(attachment, "rb_memory_view_exported_object_registry");
	uint64_t near = attach_symbol(attachment, "rb_block_param_proxy");

	if (!late || !near)
		return attach_refuse(attachment,
				     "it does not export Ruby's variables; link it with -rdynamic");
	if (!ruby_is_pointer(memory_u64(memory, late)) ||
	    !read_segments(&search, layout, attachment->binary.base))
		return ATTACH_LATER;

	uint64_t variable = find_variable(&search, near, is_vm);

	if (!variable)
		return ATTACH_LATER;
	layout->vm = memory_u64(memory, variable);
	layout->zjit_entry = attach_symbol(attachment, "rb_zjit_entry");

	const char *mismatch = find_mismatch(&search, layout, late);

	memory->failed = false;
	if (!mismatch)
		return ATTACH_DONE;
	if (!is_settled(search.heap))
		return ATTACH_LATER;
	return attach_refuse(attachment,
			     "its %s are not laid out as in that release; use a build without patches or "
			     "debugging options",
			     mismatch);
}
