#include "record/kernel/bpf_programs.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

enum {
	MAX_FUNCTIONS = 257 /* a program and its subprograms */
};

struct program {
	struct bpf_prog_info info;
	uint64_t addresses[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MAX_FUNCTIONS];
};

/* The kernel wants all that a command does not use to be zero. */
static int ask_by_id(enum bpf_cmd command, uint32_t id, uint32_t *next)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.start_id = id;

	int result = (int)syscall(SYS_bpf, command, &attr, sizeof(attr));

	if (next)
		*next = attr.next_id;
	return result;
}

static bool read_info(int fd, void *info, uint32_t size)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = fd;
	attr.info.info_len = size;
	attr.info.info = (uintptr_t)info;
	return fd >= 0 && !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
}

/* Leaves `types` empty if the program has no BTF. */
static void read_types(uint32_t id, struct buffer *types)
{
	CLEANUP(file_close) int fd = id ? ask_by_id(BPF_BTF_GET_FD_BY_ID, id, NULL) : -1;
	struct bpf_btf_info sized = { 0 };

	if (!read_info(fd, &sized, sizeof(sized)))
		return;

	struct bpf_btf_info filled = { (uintptr_t)buffer_reserve(types, sized.btf_size), sized.btf_size };

	if (filled.btf && read_info(fd, &filled, sizeof(filled)))
		types->size = sized.btf_size;
}

/* Returns the size of what follows a type's fixed part, or SIZE_MAX for an unknown kind of type. */
static size_t tail_size(uint32_t info)
{
	static const uint8_t once[20] = { [1] = 4, [3] = 12, [14] = 4, [17] = 4 };
	static const uint8_t for_each[20] = { [4] = 12, [5] = 12, [6] = 8, [13] = 8, [15] = 12, [19] = 12 };
	uint32_t kind = BTF_INFO_KIND(info);

	return kind < sizeof(once) ? once[kind] + (size_t)for_each[kind] * BTF_INFO_VLEN(info) : SIZE_MAX;
}

/* Returns "" if the name cannot be found. */
static const char *type_name(const struct buffer *types, uint32_t id)
{
	struct cursor all = cursor_over(types->bytes, types->size, false), list = all, strings = all;
	struct btf_header header;

	if (types->size < sizeof(header) || !id)
		return "";
	memcpy(&header, types->bytes, sizeof(header));
	cursor_bytes(&list, (size_t)header.hdr_len + header.type_off);
	cursor_bytes(&strings, (size_t)header.hdr_len + header.str_off);
	while (--id && !list.overrun) {
		cursor_u32(&list);

		uint32_t info = cursor_u32(&list);

		cursor_u32(&list);
		cursor_bytes(&list, tail_size(info));
	}
	cursor_bytes(&strings, cursor_u32(&list));
	return list.overrun ? "" : cursor_string(&strings);
}

static bool read_program(uint32_t id, struct program *program)
{
	CLEANUP(file_close) int fd = ask_by_id(BPF_PROG_GET_FD_BY_ID, id, NULL);

	*program = (struct program){ .info = { .nr_jited_ksyms = MAX_FUNCTIONS,
					       .jited_ksyms = (uintptr_t)program->addresses,
					       .nr_jited_func_lens = MAX_FUNCTIONS,
					       .jited_func_lens = (uintptr_t)program->sizes,
					       .nr_prog_tags = MAX_FUNCTIONS,
					       .prog_tags = (uintptr_t)program->tags,
					       .nr_func_info = MAX_FUNCTIONS,
					       .func_info_rec_size = sizeof(struct bpf_func_info),
					       .func_info = (uintptr_t)program->functions } };
	return read_info(fd, &program->info, sizeof(program->info));
}

/* The names are those that the kernel gives: bpf_prog_TAG_NAME. */
static void encode_program(struct buffer *out, const struct program *program,
			   const struct record_stamp *stamp)
{
	CLEANUP(buffer_free) struct buffer types = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	read_types(program->info.btf_id, &types);
	for (size_t i = 0; i < min_u64(program->info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
		const char *own = type_name(&types, program->functions[i].type_id);

		if (!own[0])
			own = program->info.nr_jited_ksyms > 1 ? "F" : program->info.name;
		name.size = 0;
		buffer_string(&name, "bpf_prog_");
		buffer_hex_bytes(&name, program->tags[i], BPF_TAG_SIZE);
		buffer_printf(&name, "%s%.480s", own[0] ? "_" : "", own);
		if (program->addresses[i] && program->sizes[i] && !name.failed)
			encode_ksymbol(out,
				       &(struct kernel_symbol){ buffer_text(&name), program->addresses[i],
								program->sizes[i] },
				       stamp);
	}
}

void bpf_programs_encode(struct buffer *out, const struct record_stamp *stamp)
{
	struct program program;

	for (uint32_t id = 0; !ask_by_id(BPF_PROG_GET_NEXT_ID, id, &id);)
		if (read_program(id, &program))
			encode_program(out, &program, stamp);
}
