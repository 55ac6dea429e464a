/*
 * Embeds Python twice in a row. Each time the main thread runs a script, and then a thread that Python did
 * not start alternates between calling it and work of its own. The references to CPython's variables give the
 * program copies of them.
 */
#include <Python.h>

#include <pthread.h>
#include <time.h>

extern char _PyRuntime[];

static const char script[] = "import time\n"
			     "def spin(seconds):\n"
			     "    end = time.thread_time() + seconds\n"
			     "    while time.thread_time() < end:\n"
			     "        for step in range(2000): step * 31\n";

static __attribute__((noinline)) void run_script(const char *text)
{
	if (PyRun_SimpleString(text))
		exit(1);
}

static __attribute__((noinline)) void native_work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

static void *guest_thread(void *unused)
{
	for (int i = 0; i < 8; i++) {
		PyGILState_STATE state = PyGILState_Ensure();

		run_script("def guest(): spin(0.01)\nguest()");
		PyGILState_Release(state);
		native_work();
	}
	return unused;
}

int main(void)
{
	volatile char sink = _PyRuntime[0] + PyCode_Type.tp_name[0];

	for (int i = 0; i < 2; i++) {
		pthread_t thread;

		Py_Initialize();
		run_script(script);
		run_script(i ? "def second(): spin(0.1)\nsecond()" : "def first(): spin(0.1)\nfirst()");

		PyThreadState *state = PyEval_SaveThread();

		pthread_create(&thread, NULL, guest_thread, NULL);
		pthread_join(thread, NULL);
		PyEval_RestoreThread(state);
		Py_Finalize();
	}
	return sink * 0;
}
