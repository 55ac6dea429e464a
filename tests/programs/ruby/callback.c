/* A Ruby extension that calls a block from C, and that works without the GVL. */
#include <ruby.h>
#include <ruby/thread.h>
#include <time.h>

static volatile unsigned long sink;

static VALUE yield_once(VALUE unused)
{
	VALUE result = rb_yield(unused);

	sink++;
	return result;
}

static VALUE clean_up(VALUE unused)
{
	return unused;
}

/* rb_ensure() puts a tag on the stack that is not the interpreter loop's. */
static VALUE call_back(VALUE self)
{
	rb_ensure(yield_once, Qnil, clean_up, Qnil);
	return self;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *burn(void *seconds)
{
	for (double end = now() + *(double *)seconds; now() < end;)
		for (int i = 0; i < 100000; i++)
			sink++;
	return NULL;
}

static VALUE spin_unlocked(VALUE self, VALUE argument)
{
	double seconds = NUM2DBL(argument);

	rb_thread_call_without_gvl(burn, &seconds, NULL, NULL);
	return self;
}

void Init_callback(void)
{
	VALUE module = rb_define_module("Callback");

	rb_define_singleton_method(module, "call_back", call_back, 0);
	rb_define_singleton_method(module, "spin_unlocked", spin_unlocked, 1);
}
