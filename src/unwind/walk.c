#include "unwind/walk.h"

static const struct frame_rule *ask(struct walk *walk, bool asks_for_call)
{
	struct rule_request request = walk->request;
	const struct frame_rule *rule = NULL;

	request.asks_for_call = asks_for_call;
	if (!walk->error)
		walk->error = rule_cache_get(walk->cache, &request, &rule);
	return walk->error ? NULL : rule;
}

const struct frame_rule *walk_rule(struct walk *walk)
{
	return ask(walk, false);
}

const struct frame_rule *walk_call(struct walk *walk)
{
	return ask(walk, true);
}

bool walk_join_chain(struct walk *walk)
{
	uint64_t record = walk->first_record, wanted, next;

	if (machine_register(&walk->machine, walk->convention->frame_pointer, &wanted))
		return false;
	for (size_t index = 1; index < walk->sample->chain_length; index++, record = next) {
		if (record == wanted) {
			walk->chain_next = index;
			return true;
		}
		if (machine_load(&walk->machine, record, &next))
			break;
	}
	return false;
}

bool walk_follow_chain(struct walk *walk)
{
	if (walk->chain_next >= walk->sample->chain_length)
		return false;
	walk->machine.registers[walk->convention->program_counter] =
		walk_chain_entry(walk, walk->chain_next++);
	return walk_locate_caller(walk, true);
}
