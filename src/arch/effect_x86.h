/* The half of arch/effect.c that needs Zydis. */
#pragma once

#include "arch/effect.h"

#define NO_EFFECT ((struct effect){ .base = NO_REGISTER, .from = NO_REGISTER, .to = NO_REGISTER })

struct effect effect_decode_x86(const uint8_t *code, size_t size, uint64_t address);
