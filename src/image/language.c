#include "image/language.h"

#include "base/text.h"
#include "image/internal.h"

enum {
	COMMENT_SIZE_MAX = 64 << 10,
	RUST_HASH_DIGITS = 16
};

enum language language_of_source(const char *path)
{
	static const struct {
		const char *ending;
		enum language language;
	} endings[] = {
		{ ".c", LANG_C },     { ".cc", LANG_CXX }, { ".cpp", LANG_CXX },
		{ ".cxx", LANG_CXX }, { ".hh", LANG_CXX }, { ".hpp", LANG_CXX },
		{ ".rs", LANG_RUST }, { ".go", LANG_GO },  { ".java", LANG_JAVA },
	};

	for (size_t i = 0; path && i < ARRAY_SIZE(endings); i++)
		if (text_ends_with(path, endings[i].ending))
			return endings[i].language;
	return LANG_UNKNOWN;
}

/* Rust's older mangling is C++'s, with a last component of "h" and a hash. */
static bool has_rust_hash(const char *name)
{
	for (const char *at = name; (at = strstr(at, "17h")); at++) {
		const char *digits = at + strlen("17h");

		if (strspn(digits, "0123456789abcdef") == RUST_HASH_DIGITS && digits[RUST_HASH_DIGITS] == 'E')
			return true;
	}
	return false;
}

enum language language_of_symbol(const char *name)
{
	if (text_starts_with(name, "_Z"))
		return has_rust_hash(name) ? LANG_RUST : LANG_CXX;
	return text_starts_with(name, "_R") && name[2] && strchr("CINMXY", name[2]) ? LANG_RUST
										    : LANG_UNKNOWN;
}

static bool has_rustc_comment(struct elf_file *file)
{
	static const char mark[] = "rustc version";
	const struct elf_section *section = elf_section_named(file, ".comment");

	if (!section)
		return false;

	struct cursor comment = elf_section_range(file, section, 0, min_u64(section->size, COMMENT_SIZE_MAX));

	return comment.left && memmem(comment.at, comment.left, mark, strlen(mark));
}

bool elf_is_linked_by_go(const struct elf_file *file)
{
	return elf_section_named(file, ".go.buildinfo") || elf_section_named(file, ".note.go.buildid");
}

enum language image_language(struct image *image)
{
	if (image && image->identity.kind != IMAGE_FILE)
		return LANG_KERNEL;
	if (!image || !image->file)
		return LANG_UNKNOWN;
	if (elf_is_linked_by_go(image->file))
		return LANG_GO;
	return has_rustc_comment(image->file) ? LANG_RUST : LANG_UNKNOWN;
}

const char *language_keep_symbols(enum language language)
{
	if (language == LANG_GO)
		return "without -ldflags=-s, and do not strip it";
	return language == LANG_RUST ? "without -C strip (in Cargo's profile: strip = false)"
				     : "without stripping";
}

/* Nearly every other compiler spells it -g, too. */
const char *language_add_debug_info(enum language language)
{
	switch (language) {
	case LANG_GO:
		return "with `go build` (`go run` and `go test` leave DWARF out), without -s or -w in "
		       "-ldflags";
	case LANG_RUST:
		return "with -C debuginfo=2 (in Cargo's profile: debug = true)";
	case LANG_KERNEL:
		return "with CONFIG_DEBUG_INFO";
	default:
		return "with -g";
	}
}

const char *language_add_unwind_tables(enum language language)
{
	if (language == LANG_GO || language == LANG_KERNEL)
		return NULL;
	return language == LANG_RUST
		       ? "with -C force-unwind-tables=yes"
		       : "with unwind tables (C and C++: -fasynchronous-unwind-tables; assembly: "
			 ".cfi directives)";
}

const char *language_keep_frame_pointers(enum language language)
{
	if (language == LANG_GO || language == LANG_KERNEL)
		return NULL;
	return language == LANG_RUST ? "with -C force-frame-pointers=yes"
				     : "with frame pointers (C and C++: -fno-omit-frame-pointer)";
}
