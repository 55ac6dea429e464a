#include "record/managed/binary.h"

#include <errno.h>
#include <sys/uio.h>

#include "arch/frame_convention.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/text.h"
#include "image/elf_lookup.h"
#include "image/elf_symbols.h"

/* A file that is rewritten in place keeps its inode, but hardly the size of its code. */
struct file_key {
	struct inode_key inode;
	uint64_t offset, size;
};

struct loaded_file {
	int fd;
	struct elf_file *elf; /* NULL if the file cannot be read */
	uint64_t bias;
};

static struct loaded_file load(const struct file_mapping *mapping)
{
	struct loaded_file file = { mapped_file_open(mapping) };

	file.elf = file.fd < 0 ? NULL : mapped_file_open_elf(file.fd, 0);
	if (!file.elf)
		return file;
	vector_for_each(segment, &file.elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    segment->offset < mapping->offset + mapping->size &&
		    mapping->offset < segment->offset + segment->file_size)
			file.bias = mapping->start - mapping->offset + segment->offset - segment->address;
	return file;
}

static void unload(struct loaded_file *file)
{
	elf_file_close(file->elf);
	file_close(&file->fd);
}

struct error *runtime_binaries_recognise(struct runtime_binaries *binaries, const struct mmap_record *mmap,
					 bool may_read, const struct runtime **runtime,
					 struct file_mapping *file)
{
	struct file_key key = { { mmap->major, mmap->minor, mmap->inode, mmap->generation },
				mmap->offset,
				mmap->length };
	const struct runtime **known = map_get(&binaries->known, &key);

	*runtime = NULL;
	*file = (struct file_mapping){ key.inode,    mmap->pid,		 mmap->address,
				       mmap->length, .path = mmap->path, .offset = mmap->offset };
	if (!mmap->executable || !mmap->inode || (!known && !may_read))
		return NULL;
	if (!known) {
		CLEANUP(unload) struct loaded_file loaded = load(file);

		if (loaded.fd < 0)
			return NULL;
		TRY_ALLOC(known = map_put(&binaries->known, &key));
		*known = loaded.elf ? runtime_in_binary(loaded.elf, mmap->path) : NULL;
	}
	*runtime = *known;
	if (*runtime)
		TRY_ALLOC(file->path = interner_text(&binaries->paths, mmap->path, strlen(mmap->path)));
	return NULL;
}

static uint64_t find_symbol(void *context, const char *name, enum symbol_scope scope)
{
	const struct loaded_file *file = context;
	uint64_t value = (scope == SYMBOL_EXPORTED ? elf_exported_value : elf_symbol_value)(file->elf, name);

	return value ? value + file->bias : 0;
}

static uint64_t base_of(const struct loaded_file *file)
{
	vector_for_each(segment, &file->elf->segments)
		if (segment->type == PT_LOAD)
			return file->bias + segment->address - segment->offset;
	return 0;
}

bool runtime_process_is_closed(const struct file_mapping *file, struct runtime_attachment *attachment)
{
	uint8_t byte;

	errno = 0;
	if (remote_memory_read(remote_memory_of_task((int32_t)file->pid), file->start, &byte, 1) ||
	    (errno != EPERM && errno != EACCES && errno != ENOSYS))
		return false;
	attach_refuse(attachment, "sonde may not read its memory; %s", privilege_cure(PRIVILEGE_PTRACE));
	return true;
}

static void apply_patch(uint32_t pid, const struct runtime_attachment *attachment)
{
	uint8_t value = attachment->patch.value;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
	struct iovec there = { (void *)(uintptr_t)attachment->patch.address, 1 }, here = { &value, 1 };

	if (attachment->is_launched && attachment->patch.address)
		process_vm_writev((pid_t)pid, &here, 1, &there, 1, 0);
}

struct error *runtime_binaries_attach(struct runtime_binaries *binaries, const struct runtime *runtime,
				      const struct file_mapping *file, struct runtime_attachment *attachment,
				      enum attach_result *result)
{
	CLEANUP(unload) struct loaded_file loaded = load(file);
	uint8_t magic[SELFMAG];

	*result = ATTACH_LATER;
	if (runtime_process_is_closed(file, attachment))
		*result = ATTACH_REFUSED;
	else if (loaded.elf && (!loaded.elf->wide || !frame_convention(arch_native())))
		*result =
			attach_refuse(attachment, "only 64-bit processes on x86-64 and aarch64 can be read");
	if (!loaded.elf || *result == ATTACH_REFUSED)
		return NULL;
	TRY(binaries->memory.cache ? NULL : memory_create(&binaries->memory));
	memory_begin(&binaries->memory, remote_memory_of_task((int32_t)file->pid), NULL);
	attachment->arch = arch_native();
	attachment->memory = &binaries->memory;
	attachment->binary = (struct runtime_binary){ file->path, base_of(&loaded), find_symbol, &loaded };

	/* The process may have ended or called exec, before the try or during it. */
	if (!memory_read(&binaries->memory, attachment->binary.base, magic, sizeof(magic)) ||
	    memcmp(magic, ELFMAG, sizeof(magic)) != 0)
		return NULL;
	*result = runtime->attach(attachment);
	if (!memory_is_unchanged(&binaries->memory, attachment->binary.base, sizeof(Elf64_Ehdr))) {
		*result = ATTACH_LATER;
		return NULL;
	}
	attachment->is_starting = *result == ATTACH_LATER;
	apply_patch(file->pid, attachment);
	return NULL;
}

void runtime_binaries_free(struct runtime_binaries *binaries)
{
	map_free(&binaries->known);
	interner_free(&binaries->paths);
	memory_free(&binaries->memory);
}
