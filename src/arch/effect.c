#include "arch/effect.h"

#include "arch/aarch64_word.h"
#include "arch/effect_x86.h"
#include "arch/frame_convention.h"
#include "base/cursor.h"

/* STR, STUR and STP with an immediate offset and no write-back, of any register. */
static void take_aarch64_store(uint32_t word, struct effect *effect)
{
	bool is_vector = word >> 26 & 1;
	bool is_load = word >> 22 & 1 || (!is_vector && word >> 23 & 1);
	unsigned scale = is_vector && word >> 23 & 1 ? 4 : word >> 30;

	if ((word & 0x3bc00000) == 0x29000000) {
		scale = is_vector ? 2 + (word >> 30) : 2 + (word >> 31);
		effect->displacement = (int32_t)signed_field(word, 15, 7) * (1 << scale);
		scale++;
	} else if (!is_load && (word & 0x3b000000) == 0x39000000) {
		effect->displacement = (int32_t)((word >> 10 & 0xfff) << scale);
	} else if (!is_load && (word & 0x3b200c00) == 0x38000000) {
		effect->displacement = (int32_t)signed_field(word, 12, 9);
	} else {
		return;
	}
	effect->base = word >> 5 & 31;
	effect->width = 1U << scale;
	effect->stores = true;
}

/* Of B, B.cond, CBZ, CBNZ, TBZ and TBNZ; else 0. */
static uint64_t aarch64_jump_target(uint32_t word, uint64_t address)
{
	if ((word & 0xfc000000) == 0x14000000)
		return address + 4 * signed_field(word, 0, 26);
	return conditional_distance(word) ? address + conditional_distance(word) : 0;
}

static struct effect decode_aarch64(const uint8_t *code, size_t size, uint64_t address)
{
	struct effect effect = NO_EFFECT;

	if (size < 4)
		return effect;

	uint32_t word = load_u32(code, FRAME_DATA_SWAPPED);

	effect.size = 4;
	effect.written = UINT16_MAX;
	/* The group of branches also has the hints and barriers, which start with 0xd5. */
	if ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5)
		effect.flow = FLOW_ANYWHERE;
	effect.target = aarch64_jump_target(word, address);
	effect.condition = CONDITION_UNKNOWN;
	take_aarch64_store(word, &effect);
	return effect;
}

struct effect effect_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address)
{
	return arch == ARCH_X86_64 ? effect_decode_x86(code, size, address)
				   : decode_aarch64(code, size, address);
}

bool effect_condition_holds(unsigned condition, uint64_t flags)
{
	bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
	     overflow = flags >> 11 & 1;
	const bool tests[] = {
		overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow
	};

	return condition >= CONDITION_ALWAYS || tests[condition / 2] != condition % 2;
}
