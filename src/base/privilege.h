/*
 * Cures for a lack of privilege. "Run as root" is no help to root in a container, who lacks capabilities, so
 * the words depend on who runs sonde.
 */
#pragma once

enum privilege {
	PRIVILEGE_PERFMON,
	PRIVILEGE_PTRACE,
	PRIVILEGE_ADMIN
};

/* A whole clause, such as "run sonde as root". */
const char *privilege_cure(enum privilege needed);

/* For what `kernel.perf_event_paranoid` refuses at this level. */
static inline const char *privilege_cure_for_paranoid(long level)
{
	/* Debian's and Ubuntu's own levels also apply with CAP_PERFMON. */
	return privilege_cure(level > 2 ? PRIVILEGE_ADMIN : PRIVILEGE_PERFMON);
}

/* For a /proc/kallsyms that shows zeros. */
const char *privilege_cure_for_kernel_addresses(void);
