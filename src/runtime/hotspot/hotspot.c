/*
 * HotSpot, the JVM of OpenJDK: recognising it, and waiting until it has built what a walk needs.
 *
 * With -XX:-UsePerfData there is no count of unloaded classes, so each interpreted frame costs more. If
 * libjvm.so has no symbol table, stubs are named by their group, and a walk of a virtual thread whose callers
 * are still in the heap fails. On aarch64 a walk also fails in the JVM's signal handlers, and for a moment
 * when the JVM calls Java code itself.
 */
#include <stdio.h>

#include "runtime/hotspot/frames.h"
#include "runtime/library.h"

enum {
	MAX_FLAGS = 8192,
	ORIGIN_MASK = 15, /* the origin of a flag that nobody has set is 0 */
	MAX_COUNTERS = 4096
};

struct flag {
	uint64_t address; /* of its value; 0 if there is no such flag */
	bool is_on, is_set;
};

static struct flag find_flag(struct runtime_memory *memory, const struct vm_structs *vm, const char *name)
{
	uint64_t row = memory_u64(memory, vm->statics.flags);

	for (uint64_t left = min_u64(memory_u64(memory, vm->statics.flag_count), MAX_FLAGS); left;
	     left--, row += vm->flag.size) {
		if (!hotspot_text_starts(memory, memory_u64(memory, row + vm->flag.name), name,
					 strlen(name) + 1))
			continue;

		uint64_t address = memory_u64(memory, row + vm->flag.address);

		return (struct flag){ address, memory_u8(memory, address),
				      memory_u32(memory, row + vm->flag.origin) & ORIGIN_MASK };
	}
	return (struct flag){ 0 };
}

/* The counters that jstat shows. Their format is the same in all versions. */
static uint64_t find_counter(struct runtime_memory *memory, const struct vm_structs *vm, const char *name)
{
	enum {
		FIRST_ENTRY = 24,
		ENTRY_COUNT = 28,
		NAME = 4,
		VALUE = 16
	};
	uint64_t start = vm->statics.perf_data == ABSENT ? 0 : memory_u64(memory, vm->statics.perf_data);

	if (!start)
		return 0;

	uint64_t entry = start + memory_u32(memory, start + FIRST_ENTRY);

	for (uint64_t left = min_u64(memory_u32(memory, start + ENTRY_COUNT), MAX_COUNTERS); left; left--) {
		if (hotspot_text_starts(memory, entry + memory_u32(memory, entry + NAME), name,
					strlen(name) + 1))
			return entry + memory_u32(memory, entry + VALUE);
		entry += memory_u32(memory, entry);
	}
	return 0;
}

/*
 * The compilers read the flag for each method, and start only after the first Java code has run. A JVM that
 * is to print the flag has done so by the time that it has a second thread.
 */
static void ask_for_exact_lines(struct runtime_attachment *attachment, const struct vm_structs *vm,
				int32_t thread_count)
{
	struct runtime_memory *memory = attachment->memory;
	struct flag exact = find_flag(memory, vm, "DebugNonSafepoints");

	if (exact.is_on || !find_flag(memory, vm, "UseCompiler").is_on)
		return;
	if (!attachment->is_launched || exact.is_set || !exact.address) {
		snprintf(attachment->caveat, sizeof(attachment->caveat),
			 "The JVM runs without DebugNonSafepoints. Compiled methods and their callers are "
			 "exact, but the sampled line and inlined method are those of a call or safepoint "
			 "nearby. For exact ones, start java with -XX:+UnlockDiagnosticVMOptions "
			 "-XX:+DebugNonSafepoints.");
	} else if (thread_count > 1 || !find_flag(memory, vm, "PrintFlagsFinal").is_on) {
		attachment->patch.address = exact.address;
		attachment->patch.value = true;
	}
}

/* Later versions list the first thread before they generate the interpreter, which they then cut to size. */
static bool has_started(struct runtime_memory *memory, const struct hotspot_layout *layout,
			int32_t thread_count)
{
	const struct vm_structs *vm = &layout->vm;

	if (thread_count != 1)
		return thread_count > 1;

	uint64_t queue = memory_u64(memory, vm->statics.interpreter);

	return (layout->version < 11 ||
		memory_u32(memory, queue + vm->queue.end) == memory_u32(memory, queue + vm->queue.limit)) &&
	       !find_flag(memory, vm, "PrintFlagsFinal").is_on;
}

/* The tables leave these out. They are from frame_ARCH.hpp and the assemblers' headers. */
static void set_conventions(struct hotspot_layout *layout, enum arch arch)
{
	bool is_x86 = arch == ARCH_X86_64;

	layout->bytecode_slot = (layout->version == 8 ? -7 : is_x86 ? -8 : -9) * WORD;
	layout->wrapper_slot = (is_x86 ? -6 : -8) * WORD;
	layout->thread_register = is_x86 ? 15 : 28;
	layout->method_register = is_x86 ? 3 : 12;
	layout->bytecode_register = is_x86 ? 13 : 22;
	layout->sender_register = 13;
}

static enum attach_result attach(struct runtime_attachment *attachment)
{
	struct hotspot_layout *layout = attachment->layout;
	struct runtime_memory *memory = attachment->memory;
	const struct vm_structs *vm = &layout->vm;
	enum attach_result result = vm_structs_read(attachment, layout);

	if (result != ATTACH_DONE)
		return result;

	int32_t thread_count = memory_i32(memory, vm->statics.thread_count);

	ask_for_exact_lines(attachment, vm, thread_count);
	if (!has_started(memory, layout, thread_count) || memory->failed)
		return ATTACH_LATER;
	set_conventions(layout, attachment->arch);
	layout->call_stub_return = memory_u64(memory, vm->statics.call_stub_return);
	layout->unloaded_classes = find_counter(memory, vm, "java.cls.unloadedClasses");
	layout->has_exact_lines = !attachment->caveat[0];
	layout->has_compressed_oops = find_flag(memory, vm, "UseCompressedOops").is_on;
	if (!hotspot_find_heaps(memory, layout) || !hotspot_find_entries(attachment, layout))
		return memory->failed
			       ? ATTACH_LATER
			       : attach_refuse(attachment, "its code cache or its interpreter is of an "
							   "unknown form; use --jit=agent");
	layout->stub_list = attach_local_symbol(attachment, "_ZN12StubCodeDesc5_listE");
	hotspot_find_continuations(attachment, layout);
	return memory->failed ? ATTACH_LATER : ATTACH_DONE;
}

static const struct runtime_library library = {
	.jit_names = RUNTIME_LIST("!*:*", "?*.?*(*)"),
	.jit_binary = "libjvm.so",
	/* The JDK's tools, such as javac, are programs. jcmd and perf's agent put the result's type first. */
	.standard =
		RUNTIME_LIST("!com.sun.tools.*", "!com.sun.source.*", "!jdk.javadoc.*", "java.*", "javax.*",
			     "jdk.*", "sun.*", "com.sun.*", "kotlin.*", "scala.*", "* java.*(*", "* jdk.*(*",
			     "* sun.*(*", "*/lib/jvm/*.so", "*/libjava.so", "*/libjli.so", "*/libjimage.so",
			     "*/libnio.so", "*/libnet.so", "*/libzip.so", "*/libverify.so", "*/libjsvml.so"),
	/* A launcher only finds the program, which has a main() of its own. */
	.main_functions = RUNTIME_LIST("!*.launcher.*", "!*.loader.*", "!*.wrapper.*", "*.main(*)"),
	.hosts = RUNTIME_LIST("org.apache.maven.surefire.*", "org.apache.catalina.*", "org.apache.spark.*",
			      "org.apache.flink.*", "org.apache.hadoop.*", "org.apache.karaf.*",
			      "org.apache.felix.*", "org.apache.jmeter.*", "org.eclipse.*", "org.jboss.*",
			      "org.glassfish.*", "org.springframework.*", "*org.gradle.*", "org.junit.*",
			      "org.testng.*", "org.openjdk.jmh.*", "com.intellij.*", "io.quarkus.*",
			      "io.vertx.*", "org.codehaus.groovy.*"),
	.known_projects = RUNTIME_LIST(
		"org.apache.*", "org.eclipse.*", "org.codehaus.*", "org.springframework.*", "org.hibernate.*",
		"org.sonatype.*", "org.jboss.*", "org.glassfish.*", "org.jetbrains.*", "org.openjdk.*",
		"org.gradle.*", "org.graalvm.*", "org.junit.*", "org.testng.*", "org.mockito.*",
		"org.assertj.*", "org.hamcrest.*", "org.slf4j.*", "org.objectweb.*", "org.aspectj.*",
		"org.antlr.*", "org.yaml.*", "org.json.*", "org.jsoup.*", "org.joda.*", "org.jooq.*",
		"org.h2.*", "org.sqlite.*", "org.postgresql.*", "org.mariadb.*", "org.bouncycastle.*",
		"org.fusesource.*", "org.xerial.*", "org.rocksdb.*", "org.w3c.*", "org.xml.*", "com.google.*",
		"com.fasterxml.*", "com.mysql.*", "com.mongodb.*", "com.zaxxer.*", "com.squareup.*",
		"com.amazonaws.*", "com.typesafe.*", "com.lmax.*", "com.github.benmanes.*",
		"com.esotericsoftware.*", "io.netty.*", "io.grpc.*", "io.vertx.*", "io.undertow.*",
		"io.quarkus.*", "io.micronaut.*", "io.micrometer.*", "io.reactivex.*", "io.opentelemetry.*",
		"io.lettuce.*", "io.ktor.*", "net.bytebuddy.*", "ch.qos.logback.*", "it.unimi.dsi.*",
		"software.amazon.*", "redis.clients.*", "jakarta.*", "javassist.*", "junit.*", "kotlinx.*",
		"groovy.*", "clojure.*", "akka.*", "reactor.*", "okhttp3.*", "okio.*"),
	.shared_domains =
		RUNTIME_LIST("org.apache.*", "org.eclipse.*", "org.codehaus.*", "org.jetbrains.*",
			     "org.openjdk.*", "com.google.*", "com.github.*", "io.github.*", "net.sf.*",
			     "net.sourceforge.*", "[a-z][a-z].co.*", "[a-z][a-z].com.*", "[a-z][a-z].ac.*"),
};

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.language = "java",
	.symbols = RUNTIME_LIST("gHotSpotVMStructs"),
	.programs = RUNTIME_LIST("java", "javac", "libjli.so", "libjvm.so", "mvn", "mvnw", "gradle", "gradlew",
				 "ant", "sbt", "scala", "kotlin", "kotlinc", "groovy", "clojure", "lein", "jruby"),
	.library = &library,
	.layout_size = sizeof(struct hotspot_layout),
	.attach = attach,
	.walk = hotspot_walk,
	.has_code = true,
	.sleeps = RUNTIME_LIST("java.lang.Thread.sleep*"),
	.functions = {
		[ROLE_COLLECTOR] = RUNTIME_LIST("_ZN15VM_GC_Operation*", "_ZN*VM_G1*4doitEv",
						"_ZN*VM_*Collect*4doitEv", "_ZN*VM_Parallel*4doitEv",
						"_ZN*VM_CMS_*4doitEv", "_ZN*VM_Shenandoah*4doitEv",
						"_ZN*VM_[XZ]Operation4doitEv", "_ZN18ConcurrentGCThread3runEv"),
		[ROLE_COMPILER] = RUNTIME_LIST("_ZN13CompileBroker20compiler_thread_loopEv"),
	},
	/* The kernel keeps 15 bytes of a name. */
	.threads = {
		[ROLE_COLLECTOR] = RUNTIME_LIST("GC Thread#*", "G1 *", "ParGC Thread*", "CMS *", "Shenandoah *",
						"[XZ]Worker*", "[XZ]Driver*", "[XZ]Director", "[XZ]Stat",
						"[XZ]Unmapper", "[XZ]Uncommitter*"),
		[ROLE_COMPILER] = RUNTIME_LIST("C[12] CompilerThre", "JVMCI*Compi*", "Sweeper thread"),
	},
};
