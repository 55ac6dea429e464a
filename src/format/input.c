#include "format/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"

struct error *input_start(struct input *input, const char *name, int fd, uint64_t offset, uint64_t end)
{
	uint8_t *window = input->window ? input->window : malloc(INPUT_WINDOW_SIZE);
	struct stat status;

	TRY_ALLOC(window);
	*input = (struct input){ name,	 fd,  !fstat(fd, &status) && S_ISREG(status.st_mode),
				 offset, end, window,
				 window, 0 };
	return NULL;
}

/* Takes what a pipe has, waiting only if it has nothing. */
static struct error *read_some(const struct input *input, uint8_t *bytes, size_t available, size_t *got)
{
	for (;;) {
		ssize_t count = read(input->fd, bytes, available);

		if (count >= 0) {
			*got = count;
			return NULL;
		}
		if (errno == EAGAIN)
			poll(&(struct pollfd){ input->fd, POLLIN, 0 }, 1, -1);
		else if (errno != EINTR)
			return error_system(errno, "cannot read %s", input->name);
	}
}

struct error *input_fill(struct input *input, size_t wanted)
{
	if (input->available >= wanted)
		return NULL;
	memmove(input->window, input->next, input->available);
	input->next = input->window;
	for (size_t got = 1; got && input->available < wanted; input->available += got) {
		uint64_t at = input->offset + input->available;
		size_t available =
			at < input->end ? min_u64(INPUT_WINDOW_SIZE - input->available, input->end - at) : 0;
		uint8_t *bytes = input->window + input->available;

		if (input->seekable)
			TRY(file_read_at(input->fd, input->name, bytes, available, at, &got));
		else
			TRY(read_some(input, bytes, available, &got));
	}
	return NULL;
}

bool input_would_wait(const struct input *input)
{
	return !input->seekable && !input->available &&
	       poll(&(struct pollfd){ input->fd, POLLIN, 0 }, 1, 0) == 0;
}

void input_free(struct input *input)
{
	free(input->window);
	*input = (struct input){ 0 };
}
