/* The checks of what is installed. No program is run. */
#include <dlfcn.h>
#include <limits.h>

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "image/server.h"
#include "image/source.h"
#include "record/doctor/doctor.h"
#include "record/jit_switches/attach.h"
#include "record/system/elf_id.h"
#include "record/system/program.h"

/* Asks for the line of a function of the C library, just as a report would. */
static struct error *find_line(const Dl_info *function, bool *found)
{
	struct image_identity identity = { IMAGE_FILE, function->dli_fname };
	struct elf_address address = { (uintptr_t)function->dli_saddr - (uintptr_t)function->dli_fbase };
	CLEANUP(vector_cleanup) source_frames frames = { 0 };
	CLEANUP(file_close) int fd = -1;
	struct image *image;

	TRY(file_open_regular(identity.path, &fd, NULL));
	elf_id_read(fd, &identity.build_id);
	TRY(image_open(&identity, &(struct image_search){ 0 }, &image));

	struct error *error = image_source_at(image, address, true, &frames);

	*found = frames.count && frames.items[0].line;
	image_close(image);
	return error;
}

static const char *debug_info_cure(void)
{
	char path[PATH_MAX];

	if (program_find("apt-get", path))
		return "sudo apt-get install libc6-dbg";
	if (program_find("dnf", path))
		return "sudo dnf debuginfo-install glibc";
	return "install the C library's debug package, or set DEBUGINFOD_URLS";
}

static void check_debug_info(struct check *check, const void *context)
{
	Dl_info function;
	bool found = false;

	(void)context;
	if (SONDE_IS_STATIC || !dladdr(dlsym(RTLD_NEXT, "getenv"), &function)) {
		check_conclude(check, CHECK_ABSENT, NULL,
			       "not checked, as this sonde uses no shared C library");
		return;
	}
	error_destroy(find_line(&function, &found));
	if (found)
		check_conclude(check, CHECK_WORKS, NULL, "the C library has source lines");
	else
		check_conclude(check, CHECK_OFF, debug_info_cure(),
			       "the C library lacks source lines and the names of its inner functions");
}

static void check_symbol_server(struct check *check, const void *context)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	(void)context;
	if (SONDE_IS_STATIC) {
		check_conclude(check, CHECK_ABSENT, NULL, "the single-file sonde cannot ask one");
		return;
	}
	if (!urls || !*urls) {
		check_conclude(check, CHECK_OFF, "export DEBUGINFOD_URLS=https://debuginfod.elfutils.org/",
			       "none is asked for missing symbols");
		return;
	}

	struct error *error = server_check_client();

	if (error)
		check_conclude(check, CHECK_OFF, error->cure, "%s", error->message);
	else
		check_conclude(check, CHECK_WORKS, NULL, "%s (not contacted)", urls);
	error_destroy(error);
}

static bool check_installed(struct check *check, const char *program, char path[PATH_MAX])
{
	bool found = program_find(program, path);

	if (found)
		check_conclude(check, CHECK_WORKS, NULL, "%s", path);
	else
		check_conclude(check, CHECK_ABSENT, NULL, "no %s on PATH", program);
	return found;
}

static void check_java(struct check *check, const void *context)
{
	char path[PATH_MAX];

	(void)context;
	if (!check_installed(check, "java", path))
		return;

	CLEANUP(file_close) int agent = attach_open_agent(path);

	if (agent < 0)
		check_conclude(check, CHECK_WORKS, NULL,
			       ", but for --jit=agent, the agent is missing: build sonde with a JDK present");
}

static void check_python(struct check *check, const void *context)
{
	static const char stem[] = "python3.";
	char path[PATH_MAX];

	(void)context;
	if (!check_installed(check, "python3", path))
		return;

	const char *name = path_last_part(path);

	if (!text_starts_with(name, stem))
		check_conclude(check, CHECK_WORKS, NULL, ", if that is 3.9 or later");
	else if (strtoul(name + strlen(stem), NULL, 10) < 9)
		check_conclude(check, CHECK_OFF, "run the program with Python 3.9 or later",
			       " is too old for sonde to read its frames");
}

static void check_program(struct check *check, const void *name)
{
	char path[PATH_MAX];

	check_installed(check, name, path);
}

struct error *doctor_check_software(checks *all)
{
	static const struct check_spec specs[] = {
		{ "debug_info", "Debug information", check_debug_info },
		{ "symbol_server", "Symbol server", check_symbol_server },
		{ "java", "Java", check_java },
		{ "node", "Node.js", check_program, "node" },
		{ "python", "Python", check_python },
		{ "dotnet", ".NET", check_program, "dotnet" },
		{ "erlang", "Erlang", check_program, "erl" },
		{ "julia", "Julia", check_program, "julia" },
	};

	return checks_run(all, specs, ARRAY_SIZE(specs), NULL);
}
