#include "base/privilege.h"

#include <unistd.h>

#include "base/file.h"

#define GRANT(name) \
	"give sonde CAP_" name ", which root lacks in a container (`docker run --cap-add " name "`)"
#define SYSCTL(settings) "run `sudo sysctl " settings "`"

const char *privilege_cure(enum privilege needed)
{
	static const char *const grants[] = {
		[PRIVILEGE_PERFMON] = GRANT("PERFMON"),
		[PRIVILEGE_PTRACE] = GRANT("SYS_PTRACE"),
		[PRIVILEGE_ADMIN] = GRANT("SYS_ADMIN"),
	};

	return geteuid() ? "run sonde as root" : grants[needed];
}

static long read_sysctl(const char *path)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	error_destroy(file_read_all(path, &text));
	return strtol(buffer_text(&text), NULL, 10);
}

/* At kptr_restrict 2 nobody sees them, at 1 CAP_SYSLOG does, and at 0 also whoever may sample the kernel. */
const char *privilege_cure_for_kernel_addresses(void)
{
	long restriction = read_sysctl("/proc/sys/kernel/kptr_restrict");

	if (!geteuid())
		return restriction > 1 ? SYSCTL("kernel.kptr_restrict=1") : GRANT("SYSLOG");
	if (read_sysctl("/proc/sys/kernel/perf_event_paranoid") <= 1)
		return SYSCTL("kernel.kptr_restrict=0");
	return restriction ? SYSCTL("kernel.kptr_restrict=0 kernel.perf_event_paranoid=1")
			   : "run sonde as root, or " SYSCTL("kernel.perf_event_paranoid=1");
}
