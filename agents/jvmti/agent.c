/*
 * The Java agent: passes the JVM's compiled methods, stubs and interpreter on to libsonde-jit.
 *
 * Whatever goes wrong, the JVM runs on, and at most one line says why. The dump is never closed, since the
 * JVM's threads may report code until the process ends.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "code_cache.h"
#include "method.h"

static struct {
	atomic_bool started, complained;
	struct sonde_jit *dump;
	/* Never held during a call into the JVM, which could wait there for a thread that waits here. */
	pthread_mutex_t lock;
	struct code_cache cache;
} agent = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void complain(const char *what, const char *subject, const char *cause)
{
	if (!atomic_exchange(&agent.complained, true))
		fprintf(stderr, "sonde: Java methods will lack names: %s%s: %s\n", what, subject, cause);
}

static struct occupant occupant_of(const struct sonde_jit_code *code, jmethodID method)
{
	return (struct occupant){ code->address, code->address + code->code_size, method };
}

static void announce(struct sonde_jit_code *code, jmethodID method)
{
	int result = 0;

	pthread_mutex_lock(&agent.lock);
	if (!code_cache_knows(&agent.cache, occupant_of(code, method))) {
		code->since = code_cache_load(&agent.cache, occupant_of(code, method));
		result = sonde_jit_load(agent.dump, code, NULL);
	}
	pthread_mutex_unlock(&agent.lock);
	if (result)
		complain("cannot write ", sonde_jit_path(agent.dump), sonde_jit_describe(result));
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *address,
				   jint map_size, const jvmtiAddrLocationMap *map, const void *compile_info)
{
	struct sonde_jit_code code = { sizeof(code), .address = (uintptr_t)address, .code_size = size };
	struct compilation compilation = { jvmti };

	(void)map_size;
	(void)map;
	if (size <= 0)
		return;
	compilation_describe(&compilation, method, compile_info, &code);
	announce(&code, method);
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

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
	struct sonde_jit_code code = { sizeof(code), name, (uintptr_t)address, .code_size = size };

	(void)jvmti;
	if (size > 0)
		announce(&code, NULL);
}

/* Methods that are compiled early in the JVM's start are not reported by themselves. */
static void JNICALL on_jvm_ready(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jni;
	(void)thread;
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static bool gain_capabilities(jvmtiEnv *jvmti)
{
	/* Names are worth having without lines. */
	(*jvmti)->AddCapabilities(
		jvmti, &(jvmtiCapabilities){ .can_get_line_numbers = 1, .can_get_source_file_name = 1 });
	return !(*jvmti)->AddCapabilities(
		jvmti, &(jvmtiCapabilities){ .can_generate_compiled_method_load_events = 1 });
}

static bool subscribe(jvmtiEnv *jvmti)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD,
					     JVMTI_EVENT_DYNAMIC_CODE_GENERATED, JVMTI_EVENT_VM_INIT };
	static const jvmtiEventCallbacks callbacks = {
		.VMInit = on_jvm_ready,
		.CompiledMethodLoad = on_method_load,
		.CompiledMethodUnload = on_method_unload,
		.DynamicCodeGenerated = on_stub,
	};

	if ((*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if ((*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL))
			return false;
	return true;
}

static bool open_dump(const char *options)
{
	static const char folder_option[] = "dir=";
	struct sonde_jit_options settings = { sizeof(settings) };

	if (options && *options) {
		if (strncmp(options, folder_option, strlen(folder_option)) != 0) {
			complain("unknown option ", options,
				 "the agent takes dir=FOLDER, which jcmd needs in quotes: '\"dir=FOLDER\"'");
			return false;
		}
		settings.folder = options + strlen(folder_option);
	}

	int result = sonde_jit_open(&settings, &agent.dump);

	if (result)
		complain("cannot make a jitdump in ",
			 settings.folder ? settings.folder : "$JITDUMPDIR or /tmp",
			 sonde_jit_describe(result));
	else
		agent.cache.watched_since = sonde_jit_now(agent.dump);
	return !result;
}

static bool refused(void)
{
	complain("cannot use ", "JVMTI", "this JVM does not report compiled code");
	return false;
}

static bool watch(jvmtiEnv *jvmti, const char *options, bool attaching)
{
	if (!gain_capabilities(jvmti))
		return refused();
	if (!open_dump(options))
		return false;
	if (!subscribe(jvmti))
		return refused();
	if (attaching) {
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	}
	return true;
}

static bool start(JavaVM *jvm, const char *options, bool attaching)
{
	jvmtiEnv *jvmti;

	if (atomic_exchange(&agent.started, true))
		return true;
	agent.complained = false;
	if ((*jvm)->GetEnv(jvm, (void **)&jvmti, JVMTI_VERSION_1_0))
		return refused();
	if (watch(jvmti, options, attaching))
		return true;
	(*jvmti)->DisposeEnvironment(jvmti);
	/* A later attach may name a better folder. */
	agent.started = agent.dump != NULL;
	return false;
}

/* Any other result would end the JVM. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *jvm, char *options, void *reserved)
{
	(void)reserved;
	start(jvm, options, false);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *jvm, char *options, void *reserved)
{
	(void)reserved;
	return start(jvm, options, true) ? JNI_OK : JNI_ERR;
}
