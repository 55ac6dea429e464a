#include "unwind/walk.h"

const struct frame_rule *walk_ask(struct walk *walk, enum rule_question question)
{
	struct rule_request request = walk->request;
	const struct frame_rule *rule = NULL;

	request.question = question;
	if (!walk->error)
		walk->error = rule_cache_get(walk->cache, &request, &rule);
	return walk->error ? NULL : rule;
}

bool walk_join_chain(struct walk *walk)
{
	uint64_t record = walk->first_record, wanted, next;

	if (frame_state_register(&walk->state, walk->convention->frame_pointer, &wanted))
		return false;
	for (size_t index = 1; index < walk->sample->chain_length; index++, record = next) {
		if (record == wanted) {
			walk->chain_next = index;
			return true;
		}
		if (frame_state_load(&walk->state, record, &next))
			break;
	}
	return false;
}

bool walk_follow_chain(struct walk *walk)
{
	if (walk->chain_next >= walk->sample->chain_length)
		return false;
	walk->state.registers[walk->convention->program_counter] = walk_chain_entry(walk, walk->chain_next++);
	return walk_locate_caller(walk, true);
}
