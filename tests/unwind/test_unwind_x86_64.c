/* Walks over constructed x86-64 stacks: the instructions that samples seldom hit, and every early end. */
#include "helpers/unwind_world.h"

enum {
	RAX = 0,
	RBP = 6,
	RSP = 7
};

/* def_cfa rbp, 16; rbp is saved at CFA - 16 */
#define KEEPS_RECORD BYTES(0x0c, RBP, 16, 0x86, 2)

/* push rbp; mov rbp, rsp; sub rsp, 16; xor ecx, ecx; mov rsp, rbp; pop rbp; cmp rcx, 1; ret */
#define FRAMED_CODE                                                                                         \
	BYTES(0x55, 0x48, 0x8b, 0xec, 0x48, 0x83, 0xec, 16, 0x31, 0xc9, 0x48, 0x8b, 0xe5, 0x5d, 0x48, 0x83, \
	      0xf9, 1, 0xc3)

static void put_record(size_t slot, uint64_t frame_pointer, uint64_t return_address)
{
	world.stack[slot] = frame_pointer;
	world.stack[slot + 1] = return_address;
}

TEST(a_popped_register_has_its_live_value)
{
	world_begin(ARCH_X86_64);

	/* As gcc leaves it at the `ret`: the CFA is rsp + 8, and rbp still said to be at CFA - 16. */
	uint64_t leaf = add_function(BYTES(0x86, 2)), caller = add_function(KEEPS_RECORD) + 8,
		 root = add_root();

	world.stack[0] = caller;
	world.registers[RBP] = SLOT(4);
	put_record(4, 0, root);
	assert_stack(UNWIND_COMPLETE, leaf, caller, root);

	size_t requests = world.table_requests;

	assert_stack(UNWIND_COMPLETE, leaf, caller, root);
	assert_int_equal(world.table_requests, requests);
}

TEST(dotnets_on_stack_replacement_hides_no_caller_and_erlangs_stacks_end)
{
	world_begin(ARCH_X86_64);
	world.roles[0] = jit_name_frame_role("void [app] P::Run(int32[])[OptimizedTier1OSR]");
	world.roles[1] = jit_name_frame_role("void [app] P::Run(int32[])[QuickJitted]");
	world.roles[3] = jit_name_frame_role("erts_beamasm:normal_exit/0-CodeInfoPrologue");

	uint64_t replacement = add_code(CODE_GENERATED, FRAMED_CODE) + 8,
		 first_tier = add_code(CODE_GENERATED, FRAMED_CODE) + 10,
		 caller = add_code(CODE_GENERATED, FRAMED_CODE) + 10,
		 root = add_code(CODE_GENERATED, FRAMED_CODE) + 10;

	world.registers[RBP] = SLOT(2);
	put_record(2, SLOT(12), first_tier);
	put_record(8, SLOT(12), caller);
	put_record(12, 0, root);
	assert_stack(UNWIND_COMPLETE, replacement, first_tier, caller, root);
}

TEST(generated_code_is_left_rightly_from_every_instruction)
{
	static const struct {
		int offset, return_slot;
		bool has_frame;
	} steps[] = { { 0, 0 },	       { 1, 1 },	{ 4, 1, true }, { 8, 3, true },
		      { 10, 3, true }, { 13, 1, true }, { 14, 0 },	{ 18, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		world_begin(ARCH_X86_64);

		uint64_t code = add_code(CODE_GENERATED, FRAMED_CODE), root = add_root();
		int slot = steps[i].return_slot;

		world.stack[0] = root; /* stale, unless overwritten */
		world.stack[slot] = code + 10;
		if (slot)
			world.stack[slot - 1] = SLOT(8);
		world.registers[RBP] = steps[i].has_frame ? SLOT(slot - 1) : SLOT(8);
		put_record(8, 0, root);
		assert_stack(UNWIND_COMPLETE, code + steps[i].offset, code + 10, root);
	}
}

TEST(a_stub_is_frameless_if_a_call_returns_to_the_top_of_its_stack)
{
	world_begin(ARCH_X86_64);

	/* xor ecx, ecx; xor ecx, ecx; sub rsp, 8; xor ecx, ecx; xor ecx, ecx */
	uint64_t stub = add_code(CODE_GENERATED,
				 BYTES(0x31, 0xc9, 0x31, 0xc9, 0x48, 0x83, 0xec, 8, 0x31, 0xc9, 0x31, 0xc9));
	uint64_t caller = add_code(CODE_GENERATED, BYTES(0x90, 0xe8, 1, 0, 0, 0, 0xff, 0xd1)),
		 root = add_root();

	world.registers[RBP] = SLOT(8);
	put_record(8, 0, root);
	world.stack[0] = caller + 6;
	assert_stack(UNWIND_COMPLETE, stub + 2, caller + 6, root);
	world.stack[0] = caller + 8;
	assert_stack(UNWIND_COMPLETE, stub + 2, caller + 8, root);
	assert_stack(UNWIND_COMPLETE, stub + 10, root); /* it may be stale */
	world.stack[0] = caller + 32;
	assert_stack(UNWIND_COMPLETE, stub + 2, root); /* it is a pointer to code */
}

TEST(a_loop_without_a_frame_is_left_from_every_instruction)
{
	/* Each offset, the slot of the return address there, and whether rbp has been used. */
	static const int steps[][3] = { { 0, 0 },     { 1, 1 },	    { 5, 3, 1 },  { 8, 3, 1 },
					{ 10, 3, 1 }, { 12, 3, 1 }, { 16, 1, 1 }, { 17, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		world_begin(ARCH_X86_64);

		/* push rbp; sub rsp, 16; dec rbp; jz the add; jmp the dec; add rsp, 16; pop rbp; ret */
		uint64_t code =
			add_code(CODE_GENERATED, BYTES(0x55, 0x48, 0x83, 0xec, 16, 0x48, 0xff, 0xcd, 0x74, 2,
						       0xeb, 0xf9, 0x48, 0x83, 0xc4, 16, 0x5d, 0xc3));
		uint64_t caller = add_function(KEEPS_RECORD) + 8, root = add_root();
		int slot = steps[i][1];

		world.stack[0] = root; /* stale, unless overwritten */
		world.stack[slot] = caller;
		if (slot)
			world.stack[slot - 1] = SLOT(8);
		world.registers[RBP] = steps[i][2] ? 77 : SLOT(8);
		put_record(8, 0, root);
		assert_stack(UNWIND_COMPLETE, code + steps[i][0], caller, root);
	}
}

TEST(a_return_to_an_address_that_the_code_pushes_proves_nothing)
{
	world_begin(ARCH_X86_64);

	/* sub rsp, 8; xor ecx, ecx; pop rcx; push rax; ret */
	uint64_t code =
		add_code(CODE_GENERATED, BYTES(0x48, 0x83, 0xec, 8, 0x31, 0xc9, 0x59, 0x50, 0xc3)) + 6;
	uint64_t root = add_root();

	world.stack[0] = root;
	assert_stack(UNWIND_NO_INFORMATION, code);
}

TEST(a_plt_without_cfi_is_left_from_every_instruction)
{
	static const int steps[][2] = { { 16, 0 }, { 22, 0 }, { 27, 1 }, { 0, 1 }, { 6, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		world_begin(ARCH_X86_64);

		uint64_t root = add_root();
		uint64_t plt = add_code(CODE_BINARY, BYTES(0xff, 0x35, 2, 1, 0, 0, 0xff, 0x25, 4, 1, 0, 0,
							   0x0f, 0x1f, 0x40, 0, 0xff, 0x25, 8, 1, 0, 0, 0x68,
							   0, 0, 0, 0, 0xe9, 0xe0, 0xff, 0xff, 0xff));

		world.stack[steps[i][1]] = root;
		assert_stack(UNWIND_COMPLETE, plt + steps[i][0], root);
	}
}

TEST(an_implausible_frame_pointer_gives_no_frame)
{
	world_begin(ARCH_X86_64);

	uint64_t code = add_code(CODE_GENERATED, FRAMED_CODE) + 8;
	const uint64_t wrong[] = { 0, SLOT(-2), SLOT(2) + 4, SLOT(6), STACK_START * 2 };

	put_record(2, SLOT(2), code);
	put_record(6, SLOT(8), 0x1234);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		world.registers[RBP] = wrong[i];
		assert_stack(UNWIND_NO_INFORMATION, code);
	}
	world.registers[RBP] = SLOT(2);
	assert_stack(UNWIND_NO_INFORMATION, code, code);
}

TEST(the_frame_pointer_of_an_outer_function_is_not_followed)
{
	world_begin(ARCH_X86_64);

	/* sub rsp, 24; xor ecx, ecx; ... */
	uint64_t code = add_code(CODE_BINARY, BYTES(0x48, 0x83, 0xec, 24, 0x31, 0xc9)), root = add_root();

	world.registers[RBP] = SLOT(8);
	put_record(8, 0, root);
	world.stack[0] = root;
	assert_stack(UNWIND_NO_INFORMATION, code + 6);
}

TEST(a_stub_that_only_calls_needs_no_frame_pointer)
{
	world_begin(ARCH_X86_64);

	/* After code that is not understood: sub rsp, 8; call rcx; add rsp, 8; ret */
	uint64_t stub = 2 + add_code(CODE_GENERATED, BYTES(0x31, 0xc9, 0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48,
							   0x83, 0xc4, 8, 0xc3));
	uint64_t callee = add_function(NO_BYTES), root = add_root();

	world.stack[0] = stub + 6;
	world.stack[2] = root;
	assert_stack(UNWIND_COMPLETE, callee, stub + 6, root);
	world.stack[1] = root + 1;
	assert_stack(UNWIND_COMPLETE, stub + 4, root + 1);
	assert_stack(UNWIND_COMPLETE, stub + 6, root + 1);
	world.stack[0] = root + 2;
	assert_stack(UNWIND_COMPLETE, stub, root + 2);
	assert_stack(UNWIND_COMPLETE, stub + 10, root + 2);
}

TEST(clone_and_entry_code_are_roots)
{
	world_begin(ARCH_X86_64);

	uint64_t clone =
		add_code(CODE_BINARY, BYTES(0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, 9, 0x74, 1, 0xc3)) + 2;

	world.entry = add_code(CODE_BINARY, NO_BYTES);
	world.stack[0] = world.entry + 60;
	world.registers[RAX] = 77;
	assert_stack(UNWIND_COMPLETE, clone, world.entry + 60);
	world.registers[RAX] = 0;
	assert_stack(UNWIND_COMPLETE, clone);
}

TEST(a_signal_frame_needs_no_cfi)
{
	world_begin(ARCH_X86_64);

	uint64_t handler = add_function(NO_BYTES);
	uint64_t trampoline = add_code(CODE_BINARY, BYTES(0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05));
	uint64_t interrupted = add_function(NO_BYTES), root = add_root();
	uint64_t *context = &world.stack[1];

	world.stack[0] = trampoline;
	context[5 + 15] = SLOT(100);
	context[5 + 16] = interrupted;
	world.stack[100] = root;
	assert_stack(UNWIND_COMPLETE, handler, EXACT(trampoline), EXACT(interrupted), root);

	world.registers[RSP] = SLOT(1);
	world.sample.stack = context;
	world.sample.stack_size = world.sample.stack_capacity = 1024;
	assert_stack(UNWIND_COMPLETE, trampoline + 7, EXACT(interrupted), root);
	assert_stack(UNWIND_COMPLETE, trampoline + 9, EXACT(interrupted), root);

	context[2] = STACK_START;
	context[4] = 0x20000;
	context[5 + 15] = STACK_START + 0x900000;
	assert_stack(UNWIND_SIGNAL_STACK, trampoline, EXACT(interrupted));
}

TEST(cfi_can_describe_a_signal_frame)
{
	world_begin(ARCH_X86_64);

	/* The CFA is at rsp + 8, and rip at rsp + 16. */
	uint64_t trampoline = add_function_of(BYTES(1, 'S', 0, 1, 0x78, 16),
					      BYTES(0x0f, 3, 0x77, 8, 0x06, 0x10, 16, 2, 0x77, 16));
	uint64_t interrupted = add_function(NO_BYTES), root = add_root();

	put_record(1, SLOT(9), interrupted);
	world.stack[9] = root;
	assert_stack(UNWIND_COMPLETE, trampoline, EXACT(interrupted), root);
}

TEST(the_kernels_chain_goes_on_where_the_copy_ends)
{
	world_begin(ARCH_X86_64);

	uint64_t code = add_code(CODE_GENERATED, FRAMED_CODE) + 8, framed = add_function(KEEPS_RECORD) + 8;
	uint64_t frameless = add_function(NO_BYTES) + 8, root = add_root();
	uint64_t chain[] = { code, code + 1, code + 2, framed, root };

	world.registers[RBP] = SLOT(2);
	put_record(2, SLOT(40), code + 1);
	world.sample.stack_size = world.sample.stack_capacity = 64;
	assert_stack(UNWIND_COPY_TOO_SMALL, code, code + 1);
	world.sample.chain = chain;
	world.sample.chain_length = ARRAY_SIZE(chain);
	assert_stack(UNWIND_COMPLETE, code, code + 1, code + 2, framed, root);

	/* A fiber's first function returns to address 0, or to the start of a function. */
	chain[4] = 0;
	assert_stack(UNWIND_COMPLETE, code, code + 1, code + 2, framed);
	chain[4] = frameless - 8;
	assert_stack(UNWIND_COMPLETE, code, code + 1, code + 2, framed, EXACT(frameless - 8));

	/* After a function without a record, the chain may have left out frames. */
	chain[3] = frameless;
	assert_stack(UNWIND_COPY_TOO_SMALL, code, code + 1, code + 2, frameless);

	/* The leaf has saved rbp to use it, so the kernel followed something else. */
	uint64_t leaf = add_function(BYTES(0x0e, 16, 0x86, 2));

	put_record(0, SLOT(50), code);
	assert_stack(UNWIND_COPY_TOO_SMALL, leaf, code);
}

TEST(early_ends_have_their_reasons)
{
	world_begin(ARCH_X86_64);

	uint64_t plain = add_function(NO_BYTES) + 8, missing = add_code(CODE_MISSING_BINARY, NO_BYTES) + 8;
	uint64_t damaged = add_function(BYTES(0x3f)), looping = add_function(BYTES(0x0e, 0, 0x90, 0)) + 8;

	assert_stack(UNWIND_UNMAPPED, 0x1234);
	assert_stack(UNWIND_BAD_RULE, damaged);
	world.stack[0] = 0x1234;
	assert_stack(UNWIND_UNMAPPED, plain);
	world.stack[0] = missing;
	assert_stack(UNWIND_MISSING_BINARY, plain, missing);
	world.stack[0] = looping;
	assert_stack(UNWIND_BAD_RULE, looping, looping);

	for (size_t i = 0; i < STACK_WORDS; i++)
		world.stack[i] = plain;
	assert_int_equal(unwind_from(plain).end, UNWIND_TOO_DEEP);
	assert_int_equal(unwind_from(plain).count, UNWIND_MAX_FRAMES);
	world.sample.stack_size = 15;
	assert_stack(UNWIND_STACK_UNREADABLE, plain, plain);
	world.sample.stack_capacity = 15;
	assert_stack(UNWIND_COPY_TOO_SMALL, plain, plain);

	world.sample.abi = PERF_SAMPLE_REGS_ABI_NONE;
	assert_int_equal(unwind_from(plain).end, UNWIND_NO_REGISTERS);
	world.sample.abi = PERF_SAMPLE_REGS_ABI_32;
	world.sample.arch = ARCH_AARCH64;
	assert_int_equal(unwind_from(plain).end, UNWIND_UNSUPPORTED);
	world.sample.abi = PERF_SAMPLE_REGS_ABI_64;
	world.sample.arch = ARCH_RISCV;
	assert_int_equal(unwind_from(plain).end, UNWIND_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_popped_register_has_its_live_value),
		cmocka_unit_test(dotnets_on_stack_replacement_hides_no_caller_and_erlangs_stacks_end),
		cmocka_unit_test(generated_code_is_left_rightly_from_every_instruction),
		cmocka_unit_test(a_stub_is_frameless_if_a_call_returns_to_the_top_of_its_stack),
		cmocka_unit_test(a_loop_without_a_frame_is_left_from_every_instruction),
		cmocka_unit_test(a_return_to_an_address_that_the_code_pushes_proves_nothing),
		cmocka_unit_test(a_plt_without_cfi_is_left_from_every_instruction),
		cmocka_unit_test(an_implausible_frame_pointer_gives_no_frame),
		cmocka_unit_test(the_frame_pointer_of_an_outer_function_is_not_followed),
		cmocka_unit_test(a_stub_that_only_calls_needs_no_frame_pointer),
		cmocka_unit_test(clone_and_entry_code_are_roots),
		cmocka_unit_test(a_signal_frame_needs_no_cfi),
		cmocka_unit_test(cfi_can_describe_a_signal_frame),
		cmocka_unit_test(the_kernels_chain_goes_on_where_the_copy_ends),
		cmocka_unit_test(early_ends_have_their_reasons),
	};

	return cmocka_run_group_tests(tests, NULL, world_end);
}
