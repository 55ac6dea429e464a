/* Where control goes after an instruction, on any architecture. */
#pragma once

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, /* likewise, but it may lie where nothing runs */
	FLOW_CALL,
	FLOW_BRANCH, /* to the target or the next */
	FLOW_JUMP,
	FLOW_ANYWHERE,
	FLOW_END,
};
