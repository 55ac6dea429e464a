#include "view/tui/scroll.h"

enum {
	SIDEWAYS_STEP = 16,
	MAX_SIDEWAYS = 1 << 16
};

static size_t less(size_t value, size_t taken)
{
	return value - min_u64(value, taken);
}

bool scroll_press(struct scroll *scroll, size_t count, uint32_t key)
{
	size_t page = max_u64(less(scroll->height, 1), 1);

	switch (key) {
	case PRESS_UP:
	case 'k':
		scroll->cursor = less(scroll->cursor, 1);
		break;
	case PRESS_DOWN:
	case 'j':
		scroll->cursor++;
		break;
	case PRESS_PAGE_UP:
	case PRESS_CONTROL('b'):
		scroll->cursor = less(scroll->cursor, page);
		scroll->top = less(scroll->top, page);
		break;
	case PRESS_PAGE_DOWN:
	case PRESS_CONTROL('f'):
	case ' ':
		scroll->cursor += page;
		scroll->top += page;
		break;
	case PRESS_HOME:
	case 'g':
		scroll->cursor = 0;
		break;
	case PRESS_END:
	case 'G':
		scroll->cursor = count;
		break;
	case '<':
		scroll->sideways = (int)less(scroll->sideways, SIDEWAYS_STEP);
		break;
	case '>':
		scroll->sideways = (int)min_u64(scroll->sideways + SIDEWAYS_STEP, MAX_SIDEWAYS);
		break;
	default:
		return false;
	}
	scroll->cursor = min_u64(scroll->cursor, less(count, 1));
	return true;
}

void scroll_jump(struct scroll *scroll, size_t index)
{
	scroll->cursor = index;
	if (index < scroll->top || index >= scroll->top + scroll->height)
		scroll->top = less(index, scroll->height / 2);
}

void scroll_reveal(struct scroll *scroll, size_t last)
{
	scroll->top = min_u64(max_u64(scroll->top, less(last + 1, scroll->height)), scroll->cursor);
}

void scroll_fit(struct scroll *scroll, size_t count, int height)
{
	scroll->height = height > 1 ? height : 1;
	scroll->cursor = min_u64(scroll->cursor, less(count, 1));
	scroll->top = min_u64(scroll->top, less(count, scroll->height));
	scroll_reveal(scroll, scroll->cursor);
}
