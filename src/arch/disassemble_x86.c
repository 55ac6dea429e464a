/*
 * Zydis decodes and formats. Its tokens are then respelled, since people know objdump's and perf's spelling.
 *
 * The text still differs from objdump's: it leaves out a displacement of zero and prefixes that have no
 * effect, and shows the predicate of a vector comparison as a number.
 */
#include <Zydis/Zydis.h>

#include "arch/disassemble_backends.h"
#include "base/text.h"

struct x86_disassembler {
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	bool att;
};

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct respelling {
	const char *from, *to;
};

static const struct respelling conditions[] = {
	{ "z", "e" }, { "nz", "ne" }, { "nb", "ae" }, { "nbe", "a" }, { "nl", "ge" }, { "nle", "g" }, { 0 },
};

static const struct respelling att_mnemonics[] = {
	{ "cbw", "cbtw" },
	{ "cwde", "cwtl" },
	{ "cdqe", "cltq" },
	{ "cwd", "cwtd" },
	{ "cdq", "cltd" },
	{ "cqo", "cqto" },
	{ 0 },
};

/* Where the result does not go to the top of the x87 stack, AT&T's names are the reverse of Intel's. */
static const struct respelling att_x87_mnemonics[] = {
	{ "fsub", "fsubr" },   { "fsubr", "fsub" },   { "fsubp", "fsubrp" },
	{ "fsubrp", "fsubp" }, { "fdiv", "fdivr" },   { "fdivr", "fdiv" },
	{ "fdivp", "fdivrp" }, { "fdivrp", "fdivp" }, { 0 },
};

struct error *x86_disassembler_create(bool wide, enum assembly_syntax syntax,
				      struct x86_disassembler **result)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} style[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	struct x86_disassembler *x86 = *result = calloc(1, sizeof(*x86));

	TRY_ALLOC(x86);
	x86->att = syntax == SYNTAX_ATT;
	ZydisDecoderInit(&x86->decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZydisFormatterInit(&x86->formatter,
			   x86->att ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_SIZE(style); i++)
		ZydisFormatterSetProperty(&x86->formatter, style[i].property, style[i].value);
	ZydisFormatterSetProperty(&x86->formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, !x86->att);
	return NULL;
}

static const char *respell(const struct respelling *table, const char *word)
{
	for (; table->from; table++)
		if (!strcmp(table->from, word))
			return table->to;
	return word;
}

static const char *size_suffix(const ZydisDecodedOperand *operand)
{
	return operand->size == 8 ? "b" : operand->size == 16 ? "w" : operand->size == 32 ? "l" : "q";
}

static bool is_branch(const struct decoded *decoded)
{
	return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CALL ||
	       decoded->instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
}

/* Vector instructions have no size suffix, unless they convert. */
static bool is_vector(const struct decoded *decoded, const char *mnemonic)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count_visible; i++)
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
			return decoded->instruction.meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
			       !strstr(mnemonic, "cvt");
	return false;
}

/* The suffix of an instruction whose only operand is in memory, which Zydis leaves out; or NULL. */
static const char *memory_suffix(const struct decoded *decoded)
{
	static const char *const sized[] = {
		"nop", "inc", "dec", "neg", "not", "mul", "imul", "div", "idiv"
	};
	const char *plain = ZydisMnemonicGetString(decoded->instruction.mnemonic);
	const ZydisDecodedOperand *operand = &decoded->operands[0];
	unsigned size = operand->size;

	if (decoded->instruction.operand_count_visible != 1 || operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return NULL;
	if (text_starts_with(plain, "fi"))
		return size == 16 ? "s" : size == 32 ? "l" : "ll";
	if (plain[0] == 'f' && size >= 32 && size <= 80 && plain[1] != 'b')
		return size == 32 ? "s" : size == 64 ? "l" : "t";
	for (size_t i = 0; i < ARRAY_SIZE(sized); i++)
		if (!strcmp(plain, sized[i]))
			return size_suffix(operand);
	return NULL;
}

static void append_att_mnemonic(const struct decoded *decoded, const char *formatted, struct buffer *text)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	const char *plain = ZydisMnemonicGetString(instruction->mnemonic), *suffix = memory_suffix(decoded);

	if (instruction->mnemonic == ZYDIS_MNEMONIC_MOVZX || instruction->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
	    instruction->mnemonic == ZYDIS_MNEMONIC_MOVSXD)
		buffer_printf(text, "%.4s%s%s", plain, size_suffix(&decoded->operands[1]),
			      size_suffix(&decoded->operands[0]));
	else if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && instruction->raw.imm[0].size == 64)
		buffer_string(text, "movabs");
	else if (suffix)
		buffer_printf(text, "%s%s", plain, suffix);
	else if (plain[0] == 'f' && (instruction->opcode == 0xdc || instruction->opcode == 0xde))
		buffer_string(text, respell(att_x87_mnemonics, plain));
	else if (is_vector(decoded, plain) ||
		 (is_branch(decoded) && instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR))
		buffer_string(text, plain);
	else
		buffer_string(text, respell(att_mnemonics, formatted));
}

static void append_mnemonic(const struct x86_disassembler *x86, const struct decoded *decoded,
			    const char *formatted, struct buffer *text)
{
	static const char *const conditionals[] = { "j", "set", "cmov" };
	const char *plain = ZydisMnemonicGetString(decoded->instruction.mnemonic);

	for (size_t i = 0; i < ARRAY_SIZE(conditionals); i++)
		if (text_starts_with(plain, conditionals[i]) && !is_branch(decoded)) {
			buffer_string(text, conditionals[i]);
			buffer_string(text, respell(conditions, plain + strlen(conditionals[i])));
			return;
		}
	if (x86->att)
		append_att_mnemonic(decoded, formatted, text);
	else
		buffer_string(text, formatted);
}

static struct disassembled find_reference(const struct decoded *decoded, uint64_t address)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	struct disassembled result = { instruction->length };

	for (unsigned i = 0; i < instruction->operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		bool in_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
		ZyanU64 target;

		/* Thread-local and per-CPU data has no fixed address. */
		if (in_memory &&
		    (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS))
			continue;
		if (!ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, operand, address, &target)))
			continue;
		result.target = target;
		result.reference = in_memory					  ? REFERENCE_DATA
				   : instruction->mnemonic == ZYDIS_MNEMONIC_CALL ? REFERENCE_CALL
										  : REFERENCE_JUMP;
	}
	return result;
}

/* What stands between the mnemonic, which began at `start`, and the operands. */
static void start_operands(const struct x86_disassembler *x86, const struct decoded *decoded, size_t start,
			   struct buffer *text)
{
	buffer_repeat(text, ' ', MNEMONIC_WIDTH - (ptrdiff_t)(text->size - start));
	buffer_char(text, ' ');
	if (x86->att && is_branch(decoded) && decoded->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    decoded->operands[0].type != ZYDIS_OPERAND_TYPE_POINTER)
		buffer_char(text, '*');
}

static void append_tokens(const struct x86_disassembler *x86, const struct decoded *decoded,
			  const ZydisFormatterToken *token, bool is_direct, struct buffer *text)
{
	ZydisTokenType type, previous = ZYDIS_TOKEN_INVALID;
	size_t start = text->size;
	const char *word;

	do {
		ZydisFormatterTokenGetValue(token, &type, &word);
		if (type == ZYDIS_TOKEN_MNEMONIC)
			append_mnemonic(x86, decoded, word, text);
		else if (type == ZYDIS_TOKEN_WHITESPACE && previous == ZYDIS_TOKEN_MNEMONIC)
			start_operands(x86, decoded, start, text);
		else if (type == ZYDIS_TOKEN_ADDRESS_ABS && is_direct && text_starts_with(word, "0x"))
			buffer_string(text, word + 2);
		else if (type != ZYDIS_TOKEN_WHITESPACE || previous != ZYDIS_TOKEN_DELIMITER)
			buffer_string(text, word + (word[0] == '*' && x86->att));
		previous = type;
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

struct disassembled x86_disassemble(const struct x86_disassembler *x86, const uint8_t *code, size_t size,
				    uint64_t address, struct buffer *text)
{
	const ZydisFormatterToken *tokens;
	struct decoded decoded;
	char scratch[512];

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&x86->decoder, code, size, &decoded.instruction,
						 decoded.operands)))
		return undecodable_byte(code, text);

	/* A long nop has a register operand that no assembler takes. */
	if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP &&
	    decoded.instruction.operand_count_visible > 1)
		decoded.instruction.operand_count_visible = 1;
	if (!ZYAN_SUCCESS(
		    ZydisFormatterTokenizeInstruction(&x86->formatter, &decoded.instruction, decoded.operands,
						      decoded.instruction.operand_count_visible, scratch,
						      sizeof(scratch), address, &tokens, NULL)))
		return undecodable_byte(code, text);

	struct disassembled result = find_reference(&decoded, address);

	append_tokens(x86, &decoded, tokens,
		      result.reference == REFERENCE_JUMP || result.reference == REFERENCE_CALL, text);
	return result;
}
