/* A program that has Ruby inside it, and runs it as the ruby command would. */
#include <ruby.h>

int main(int count, char **words)
{
	RUBY_INIT_STACK;

	ruby_init();
	return ruby_run_node(ruby_options(count, words));
}
