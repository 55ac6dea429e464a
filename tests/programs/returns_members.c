/* One request in 40 waits, because of the member that the argument names. */
#include <stdio.h>
#include <string.h>
#include <time.h>

struct url {
	const char *path;
};

struct request {
	long id;
	struct {
		unsigned tenant : 6;
	} owner;
	const struct url *url;
	struct request *next;
};

__attribute__((noipa)) void wait_for_quota(void)
{
	nanosleep(&(struct timespec){ 0, 30000000 }, NULL);
}

__attribute__((noipa)) int handle(const struct request *r)
{
	if (r->owner.tenant == 17 || !strcmp(r->url->path, "/export"))
		wait_for_quota();
	return 200;
}

/* Its frame is larger than the part of the stack that a recording keeps. */
__attribute__((noipa)) int serve(long id, const char *cause)
{
	char path[1024];
	int is_slow = id % 40 == 7;
	struct request request = { id, { is_slow && *cause == 't' ? 17 : id % 3 }, &(struct url){ path } };

	snprintf(path, sizeof(path), "%s", is_slow && *cause == 'p' ? "/export" : "/index");
	return handle(&request) + path[0];
}

int main(int count, char **arguments)
{
	for (long id = 0; count > 1 && id < 240; id++)
		serve(id, arguments[1]);
	return 0;
}
