# Symbols in the shapes that hand-written assembly gives them. Each .skip is 16 bytes of code.
	.text
	.type outer, @function
outer:	.skip 16
	.type inner, @function
inner:	.skip 16
	.size inner, . - inner
	.skip 16
loop_label:
	.skip 16
	.size outer, . - outer
	.skip 16
	.type unsized, @function
unsized:
	.skip 16
bare_label:
	.skip 16
	.weak weak_and_long
	.globl __underscored, brief, lengthy
	.irp name, local_and_longest, weak_and_long, __underscored, brief, lengthy
	.type \name, @function
	.size \name, 16
\name:
	.endr
	.skip 16
	.type last_unsized, @function
last_unsized:
	.skip 16

	.section .nameless, "ax"
	.skip 16
