#include "arch/arch.h"

#include <elf.h>

#include "base/text.h"

enum arch arch_from_name(const char *name)
{
	static const struct {
		const char *prefix;
		enum arch arch;
	} names[] = {
		{ "x86_64", ARCH_X86_64 }, { "aarch64", ARCH_AARCH64 }, { "arm64", ARCH_AARCH64 },
		{ "arm", ARCH_ARM },	   { "riscv", ARCH_RISCV },	{ "ppc", ARCH_POWERPC },
		{ "s390", ARCH_S390 },	   { "x86", ARCH_I386 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(name, names[i].prefix))
			return names[i].arch;
	return name[0] == 'i' && text_ends_with(name, "86") ? ARCH_I386 : ARCH_UNKNOWN;
}

enum arch arch_from_elf_machine(unsigned machine)
{
	switch (machine) {
	case EM_X86_64:
		return ARCH_X86_64;
	case EM_386:
		return ARCH_I386;
	case EM_AARCH64:
		return ARCH_AARCH64;
	case EM_ARM:
		return ARCH_ARM;
	case EM_RISCV:
		return ARCH_RISCV;
	case EM_PPC:
	case EM_PPC64:
		return ARCH_POWERPC;
	case EM_S390:
		return ARCH_S390;
	default:
		return ARCH_UNKNOWN;
	}
}

enum arch arch_native(void)
{
#if defined(__x86_64__)
	return ARCH_X86_64;
#elif defined(__aarch64__)
	return ARCH_AARCH64;
#else
	return ARCH_UNKNOWN;
#endif
}

enum arch arch_of_task(enum arch machine, bool is_32_bit)
{
	if (is_32_bit && machine == ARCH_X86_64)
		return ARCH_I386;
	return is_32_bit && machine == ARCH_AARCH64 ? ARCH_ARM : machine;
}

#define TEN(prefix)                                                                                     \
	prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", prefix "7", \
		prefix "8", prefix "9"

static const char *const x86_registers[] = {
	"ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss", "ds", "es", "fs", "gs",
	"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
	/* Each XMM register takes two bits, from bit 32. */
	[32] = "xmm0", "xmm0_high", "xmm1", "xmm1_high", "xmm2", "xmm2_high", "xmm3", "xmm3_high", "xmm4",
	"xmm4_high", "xmm5", "xmm5_high", "xmm6", "xmm6_high", "xmm7", "xmm7_high", "xmm8", "xmm8_high",
	"xmm9", "xmm9_high", "xmm10", "xmm10_high", "xmm11", "xmm11_high", "xmm12", "xmm12_high", "xmm13",
	"xmm13_high", "xmm14", "xmm14_high", "xmm15", "xmm15_high"
};
static const char *const aarch64_registers[] = {
	TEN("x"), TEN("x1"), TEN("x2"), "lr", "sp", "pc", [46] = "vg"
};
static const char *const arm_registers[] = { TEN("r"), "r10", "fp", "ip", "sp", "lr", "pc" };
static const char *const riscv_registers[] = { "pc", "ra", "sp",  "gp",	 "tp", "t0", "t1", "t2",
					       "s0", "s1", "a0",  "a1",	 "a2", "a3", "a4", "a5",
					       "a6", "a7", "s2",  "s3",	 "s4", "s5", "s6", "s7",
					       "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6" };
static const char *const powerpc_registers[] = { TEN("r"), TEN("r1"), TEN("r2"), "r30",	  "r31",  "nip",
						 "msr",	   "orig_r3", "ctr",	 "link",  "xer",  "ccr",
						 "softe",  "trap",    "dar",	 "dsisr", "sier", "mmcra" };
static const char *const s390_registers[] = { TEN("r"), "r10",	   "r11",  "r12",  "r13",  "r14",
					      "r15",	TEN("fp"), "fp10", "fp11", "fp12", "fp13",
					      "fp14",	"fp15",	   "mask", "pc" };

const char *arch_register_name(enum arch arch, unsigned perf_register)
{
	static const struct {
		const char *const *names;
		size_t count;
	} tables[] = {
		[ARCH_X86_64] = { x86_registers, ARRAY_SIZE(x86_registers) },
		[ARCH_I386] = { x86_registers, ARRAY_SIZE(x86_registers) },
		[ARCH_AARCH64] = { aarch64_registers, ARRAY_SIZE(aarch64_registers) },
		[ARCH_ARM] = { arm_registers, ARRAY_SIZE(arm_registers) },
		[ARCH_RISCV] = { riscv_registers, ARRAY_SIZE(riscv_registers) },
		[ARCH_POWERPC] = { powerpc_registers, ARRAY_SIZE(powerpc_registers) },
		[ARCH_S390] = { s390_registers, ARRAY_SIZE(s390_registers) },
	};

	return perf_register < tables[arch].count ? tables[arch].names[perf_register] : NULL;
}
