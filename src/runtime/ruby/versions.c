#include "runtime/ruby/layout.h"

#include "base/text.h"

static const struct ruby_version versions[] = {
	{
		"3.1.",
		.frame_size = 64,
		.context_machine_stack = 144,
		.thread_context = 40,
		.thread_ready_node = 104,
		.thread_tid = 88,
		.thread_interrupt_lock = 208,
		.body_instructions = 120,
		.body_parent = 168,
		.last_operator = 169,
		.singleton_flag = 0x1000,
		.class_names = NAMES_IN_TABLE,
		.has_fixed_slots = true,
		.has_filled_code = true,
	},
	{
		"3.2.",
		.frame_size = 64,
		.context_machine_stack = 152,
		.thread_context = 48,
		.thread_ready_node = 56,
		.native_tid = 16,
		.thread_interrupt_lock = 160,
		.body_instructions = 112,
		.body_parent = 160,
		.last_operator = 169,
		.singleton_flag = 0x1000,
		.class_names = NAMES_BY_SHAPE,
	},
	{
		"3.3.",
		.frame_size = 56,
		.context_machine_stack = 152,
		.thread_context = 48,
		.thread_ready_node = 72,
		.native_tid = 24,
		.body_instructions = 112,
		.body_parent = 160,
		.class_path = 152,
		.class_attached = 128,
		.last_operator = 169,
		.singleton_flag = 0x1000,
		.class_names = NAMES_IN_CLASS,
	},
	{
		"3.4.",
		.frame_size = 56,
		.context_machine_stack = 144,
		.thread_context = 48,
		.thread_ready_node = 72,
		.native_tid = 24,
		.body_instructions = 112,
		.body_parent = 160,
		.class_path = 152,
		.class_attached = 128,
		.last_operator = 170,
		.singleton_flag = 0x2000,
		.class_names = NAMES_IN_CLASS,
	},
	{
		"4.0.",
		.frame_size = 56,
		.context_machine_stack = 176,
		.thread_context = 48,
		.thread_ready_node = 72,
		.native_tid = 24,
		.body_instructions = 112,
		.body_parent = 168,
		.class_path = 152,
		.class_attached = 136,
		.last_operator = 171,
		.singleton_flag = 0x2000,
		.class_names = NAMES_IN_CLASS,
	},
};

const struct ruby_version *ruby_version_find(const char *release)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (text_starts_with(release, versions[i].series))
			return &versions[i];
	return NULL;
}
