/*
 * The Java agent: passes the JVM's compiled methods, stubs and interpreter on to libsonde-jit.
 *
 * Whatever goes wrong, the JVM runs on, and at most one line says why. The dump is not closed at exit, since
 * the JVM's threads may report code until the process ends.
 *
 * The agent may be loaded any number of times. It keeps its dump while that exists, and otherwise makes a new
 * one and reports all code again.
 *
 * The unwind tables of frames.h are for x86-64, and do not cover the adapters between compiled and
 * interpreted code. Elsewhere, stacks skip compiled callers unless the JVM has -XX:+PreserveFramePointer.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "code_cache.h"
#include "frames.h"
#include "method.h"

#define INTERPRETER "Interpreter"

#ifdef __x86_64__
#define MAKES_TABLES true
#else
#define MAKES_TABLES false
#endif

enum {
	START_MILLISECONDS = 20000
};

static struct {
	atomic_bool complained;
	pthread_mutex_t attach_lock;
	jvmtiEnv *jvmti;
	/* Never held during a call into the JVM, which could wait there for a thread that waits here. */
	pthread_mutex_t lock;
	struct sonde_jit *dump; /* NULL while stopped; changed under both locks */
	struct code_cache cache;
	struct sonde_jit_code interpreter; /* has an address while it is in the dump without tables */
} agent = { .attach_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

static void complain(const char *what, const char *subject, const char *cause)
{
	if (!atomic_exchange(&agent.complained, true))
		fprintf(stderr, "sonde: Java methods will lack names: %s%s: %s\n", what, subject, cause);
}

static struct occupant occupant_of(const struct sonde_jit_code *code, jmethodID method)
{
	return (struct occupant){ code->address, code->address + code->code_size, method };
}

static void load(struct sonde_jit_code code, const struct bytes *frames)
{
	if (MAKES_TABLES && !frames->failed) {
		code.eh_frame = frames->start;
		code.eh_frame_size = frames->size;
	}

	int result = sonde_jit_load(agent.dump, &code, NULL);

	if (result)
		complain("cannot write ", sonde_jit_path(agent.dump), sonde_jit_describe(result));
}

/*
 * Once a method shows that this JVM keeps no frame pointers, the interpreter needs tables too. It is better
 * off without them otherwise, since they do not hold while it builds a frame.
 */
static void redescribe_interpreter(void)
{
	CLEANUP(bytes_free) struct bytes frames = { 0 };

	if (!agent.interpreter.address)
		return;
	frames_of_interpreter(&agent.interpreter, &frames);
	load(agent.interpreter, &frames);
	agent.interpreter.address = 0;
}

static void announce(struct sonde_jit_code *code, jmethodID method, const struct bytes *frames,
		     bool lacks_frame_pointer)
{
	pthread_mutex_lock(&agent.lock);
	if (agent.dump && !code_cache_knows(&agent.cache, occupant_of(code, method))) {
		code->since = code_cache_load(&agent.cache, occupant_of(code, method));
		load(*code, frames);
		if (lacks_frame_pointer) {
			redescribe_interpreter();
		} else if (MAKES_TABLES && !method && !strcmp(code->name, INTERPRETER)) {
			agent.interpreter = *code;
			agent.interpreter.name = INTERPRETER;
		}
	}
	pthread_mutex_unlock(&agent.lock);
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *address,
				   jint map_size, const jvmtiAddrLocationMap *map, const void *compile_info)
{
	struct sonde_jit_code code = { sizeof(code), NULL, (uintptr_t)address, address, size };
	CLEANUP(bytes_free) struct bytes frames = { 0 };
	struct compilation compilation = { jvmti };

	(void)map_size;
	(void)map;
	if (size <= 0)
		return;
	compilation_describe(&compilation, method, compile_info, &code);
	announce(&code, method, &frames, frames_of_compiled(&code, false, &frames));
	compilation_free(&compilation);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID method, const void *address)
{
	(void)jvmti;
	(void)method;
	pthread_mutex_lock(&agent.lock);
	code_cache_unload(&agent.cache, (uintptr_t)address, sonde_jit_now(agent.dump));
	pthread_mutex_unlock(&agent.lock);
}

/* The compilers assemble code in these. It never runs there, and their end is not reported. */
static bool is_scratch(const char *name)
{
	return strstr(name, "temporary") || strstr(name, "Temp Buffer") || strstr(name, "scratch") ||
	       strstr(name, "Compile::") || !strcmp(name, "adapters");
}

static bool is_leaf(const char *name)
{
	return !strcmp(name, "vtable stub") || !strcmp(name, "itable stub") ||
	       !strcmp(name, "InlineCacheBuffer");
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
	struct sonde_jit_code code = { sizeof(code), name ? name : "", (uintptr_t)address, address, size };
	CLEANUP(bytes_free) struct bytes frames = { 0 };

	(void)jvmti;
	if (size <= 0 || is_scratch(code.name))
		return;
	if (is_leaf(code.name))
		frames_of_leaf(&code, &frames);
	else
		frames_of_compiled(&code, true, &frames);
	announce(&code, NULL, &frames, false);
}

static void ask_for_all_code(jvmtiEnv *jvmti)
{
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

/* Some stubs, and the methods that are compiled early in the JVM's start, are not reported by themselves. */
static void JNICALL on_jvm_ready(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jni;
	(void)thread;
	ask_for_all_code(jvmti);
}

static bool gain_capabilities(jvmtiEnv *jvmti)
{
	/* A method's name is still useful without its lines. */
	(*jvmti)->AddCapabilities(
		jvmti, &(jvmtiCapabilities){ .can_get_line_numbers = 1, .can_get_source_file_name = 1 });
	return !(*jvmti)->AddCapabilities(
		jvmti, &(jvmtiCapabilities){ .can_generate_compiled_method_load_events = 1 });
}

/* A JVM can be attached to while it starts, but has no JVMTI to give until it is done. */
static jint get_jvmti(JavaVM *jvm, jvmtiEnv **jvmti)
{
	jint result;

	for (int left = START_MILLISECONDS;
	     (result = (*jvm)->GetEnv(jvm, (void **)jvmti, JVMTI_VERSION_1_0)) == JNI_EDETACHED && left;
	     left--)
		poll(NULL, 0, 1);
	return result;
}

/* The environment is kept for good, since events that are on their way use it. */
static bool connect_to(JavaVM *jvm)
{
	static const jvmtiEventCallbacks callbacks = {
		.VMInit = on_jvm_ready,
		.CompiledMethodLoad = on_method_load,
		.CompiledMethodUnload = on_method_unload,
		.DynamicCodeGenerated = on_stub,
	};

	if (!agent.jvmti && get_jvmti(jvm, &agent.jvmti))
		agent.jvmti = NULL;
	return agent.jvmti && gain_capabilities(agent.jvmti) &&
	       !(*agent.jvmti)->SetEventCallbacks(agent.jvmti, &callbacks, sizeof(callbacks));
}

static bool switch_events(jvmtiEventMode mode)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD,
					     JVMTI_EVENT_DYNAMIC_CODE_GENERATED, JVMTI_EVENT_VM_INIT };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if ((*agent.jvmti)->SetEventNotificationMode(agent.jvmti, mode, events[i], NULL))
			return false;
	return true;
}

/* Closes the dump in use, and forgets what it was told. `dump` may be NULL. */
static void use_dump(struct sonde_jit *dump, uint64_t since)
{
	pthread_mutex_lock(&agent.lock);
	sonde_jit_close(agent.dump);
	code_cache_free(&agent.cache);
	agent.interpreter.address = 0;
	agent.dump = dump;
	agent.cache.watched_since = since ? since : sonde_jit_now(dump);
	pthread_mutex_unlock(&agent.lock);
}

static void stop(void)
{
	if (agent.dump)
		switch_events(JVMTI_DISABLE);
	use_dump(NULL, 0);
}

static bool refused(void)
{
	complain("cannot use ", "JVMTI", "this JVM does not report compiled code");
	return false;
}

static bool start(JavaVM *jvm, const char *directory, uint64_t since, bool attaching)
{
	const char *path = sonde_jit_path(agent.dump);
	struct sonde_jit *dump;

	if (path && !access(path, F_OK))
		return true;
	stop();
	if (!connect_to(jvm))
		return refused();

	int result = sonde_jit_open(
		&(struct sonde_jit_options){ sizeof(struct sonde_jit_options), directory }, &dump);

	if (result) {
		complain("cannot make a jitdump in ", directory ? directory : "$JITDUMPDIR or /tmp",
			 sonde_jit_describe(result));
		return false;
	}
	use_dump(dump, since);
	if (!switch_events(JVMTI_ENABLE)) {
		stop();
		return refused();
	}
	if (attaching)
		ask_for_all_code(agent.jvmti);
	return true;
}

static bool obey(JavaVM *jvm, const char *option, bool attaching)
{
	static const char directory_option[] = "dir=", since_option[] = "since=";

	agent.complained = false;
	if (!option || !*option)
		return start(jvm, NULL, 0, attaching);
	/* From whoever attaches to a JVM that is too young to have freed any code: when it started. */
	if (!strncmp(option, since_option, strlen(since_option)))
		return start(jvm, NULL, strtoull(option + strlen(since_option), NULL, 10), attaching);
	if (!strncmp(option, directory_option, strlen(directory_option)))
		return start(jvm, option + strlen(directory_option), 0, attaching);
	if (!strcmp(option, "stop")) {
		stop();
		return true;
	}
	complain("unknown option ", option,
		 "the agent takes stop, or dir=DIR, which jcmd needs in quotes: '\"dir=DIR\"'");
	return false;
}

/* Any other result would end the JVM. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *jvm, char *options, void *reserved)
{
	(void)reserved;
	obey(jvm, options, false);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *jvm, char *options, void *reserved)
{
	(void)reserved;
	pthread_mutex_lock(&agent.attach_lock);

	bool done = obey(jvm, options, true);

	pthread_mutex_unlock(&agent.attach_lock);
	return done ? JNI_OK : JNI_ERR;
}
