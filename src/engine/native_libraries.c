#include "engine/native_libraries.h"

#include "base/text.h"
#include "runtime/library.h"

bool native_is_system_binary(const char *name)
{
	return patterns_match(RUNTIME_LIST("ld-linux*", "ld-musl*", "ld-[0-9]*", "lib[cm].so*",
					   "lib[cm]-[0-9]*", "libc.musl*", "libpthread[.-]*", "libdl[.-]*",
					   "librt[.-]*", "libmvec[.-]*", "libstdc++.so*", "libc++*.so*",
					   "libgcc_s[.-]*", "libgomp[.-]*", "libomp[.-]*", "libatomic.so*",
					   "libgfortran[.-]*", "lib[altu]*san.so*", "libstd-*.so",
					   "libsonde-*", "[[]*"),
			      name);
}

bool native_is_installed(const char *path)
{
	return patterns_match(RUNTIME_LIST("/lib/*", "/lib64/*", "/usr/lib*", "/usr/local/lib*",
					   "/nix/store/*", "*conda*/lib/*", "*mamba*/lib/*",
					   "*/miniforge*/lib/*", "/gnu/store/*", "/snap/*/lib/*",
					   "*/.linuxbrew/*", "/usr/local/cuda*", "/opt/intel/*", "/opt/rocm*",
					   "/opt/rh/*", "/system/*", "/apex/*", "/vendor/*"),
			      path);
}

static bool is_standard_file(const char *file)
{
	return patterns_match(
		RUNTIME_LIST("/usr/include/*", "/usr/local/include/*", "*/include/c++/*", "*/lib/gcc/*",
			     "*/lib/clang/*", "*/libstdc++-v3/*", "*/libgcc/*", "*/libsanitizer/*",
			     "*/sysdeps/unix/*", "*/sysdeps/x86*", "*/sysdeps/aarch64/*", "*/sysdeps/nptl/*",
			     "*/glibc-*/*", "*/sysroot/usr/include/*", "/nix/store/*/include/*",
			     "*conda*/include/*", "*mamba*/include/*", "/rustc/*", "/rust/deps/*",
			     "*/rustlib/src/*", "/usr/src/rustc-*", "*library/core/src/*",
			     "*library/std/src/*", "*library/alloc/src/*"),
		file);
}

/* A module's own packages may have no dot in their path either, so the standard ones are listed. */
static bool is_standard_go(const char *symbol)
{
	static const char roots[] = " archive bufio bytes cmp compress container context crypto database "
				    "debug embed encoding errors"
				    " expvar flag fmt go hash html image index internal io iter log maps "
				    "math mime net os path plugin"
				    " reflect regexp runtime slices sort strconv strings structs sync "
				    "syscall testing text time type"
				    " unicode unique vendor weak ";
	size_t length = strcspn(symbol, "./:");
	const char *bracket = symbol + strcspn(symbol, "[("), *slash = memchr(symbol, '/', bracket - symbol);

	/* The runtime's assembly has no package. "go.uber.org/zap.New" has a host's name. */
	if (!symbol[length])
		return true;
	if (slash && slash > symbol + length && symbol[length] == '.')
		return false;
	for (const char *at = roots; length && (at = memmem(at + 1, strlen(at + 1), symbol, length));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* What a static link, or the linker itself, puts into a program. */
static bool is_standard_symbol(const char *symbol, enum language language)
{
	if (language == LANG_RUST &&
	    patterns_match(RUNTIME_LIST("core::*", "alloc::*", "hashbrown::*", "<core::*", "<alloc::*",
					"<std::*", "<hashbrown::*", "<[&(*[]*", "<[iuf][0-9]* as *",
					"<[iu]size as *", "<str as *", "<[A-Z] as *", "rust_*"),
			   symbol))
		return true;
	return patterns_match(RUNTIME_LIST("!*_MOD_*", "!__pyx_*", "std::*", "__*", "_start", "_init",
					   "_fini", "_IO_*", "_int_*", "_dl_*", "_Unwind_*", "operator new*",
					   "operator delete*", "malloc", "calloc", "realloc", "free", "cfree",
					   "start_thread", "clone", "clone3", "pthread_*", "qsort", "qsort_r",
					   "msort_with_tmp*", "printf", "fprintf", "snprintf"),
			      symbol);
}

bool native_is_standard(const struct source_location *function, enum language language)
{
	const char *symbol = function->symbol;

	if (symbol && (text_ends_with(symbol, "@plt") || text_starts_with(symbol, ".plt")))
		return true;
	if (symbol && language == LANG_GO && language_of_source(function->file) != LANG_C)
		return is_standard_go(symbol);
	if (function->file)
		return is_standard_file(function->file) || (symbol && text_starts_with(symbol, "std::"));
	return symbol && is_standard_symbol(symbol, language);
}

const char *native_find_package(const char *file)
{
	/* With -trimpath, a Go module's directory has only its version to show for it. */
	return patterns_find_directory(RUNTIME_LIST("registry/src/*-*/", "git/checkouts/", "cargo/registry/",
						    "pkg/mod/", "gocode/src/", "vendor/", "_deps/",
						    ".conan*/", "vcpkg_installed/", "third[_-]party/",
						    "thirdparty/", "3rdparty/", "subprojects/"),
				       file)
		       ?: patterns_match(RUNTIME_LIST("*@v[0-9]*/*.go"), file) ? file
									       : NULL;
}

bool native_is_runtime_code(const char *jit_name)
{
	return patterns_match(RUNTIME_LIST("Builtin:*", "BytecodeHandler:*", "Handler:*", "Stub:*", "RegExp*",
					   "stub<*", "*[[]System.*] System.*", "*[[]Microsoft.*] Microsoft.*",
					   "$global::*", "jfptr_*"),
			      jit_name);
}

bool native_is_bytecode_handler(const char *symbol)
{
	return patterns_match(RUNTIME_LIST("BytecodeHandler:*", "Builtins_*Handler",
					   "Builtin[s:]*Interpreter*", "Interpreter"),
			      symbol);
}

bool native_is_linked_runtime(const char *symbol)
{
	return text_starts_with_any(symbol, "runtime.", "runtime/", "internal/runtime/", "caml_");
}

bool native_is_collector(const char *symbol)
{
	return text_starts_with_any(symbol, "runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge",
				    "runtime.gcAssistAlloc", "runtime.gcDrain", "runtime.gcStart",
				    "runtime.gcMarkDone");
}
