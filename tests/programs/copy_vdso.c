/* Writes the running kernel's vdso, which ends with its section headers, to stdout. */
#include <elf.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(void)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	return !vdso ||
	       fwrite(vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize, 1, stdout) != 1;
}
