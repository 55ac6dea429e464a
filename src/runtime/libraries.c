#include "runtime/library.h"

static const struct runtime_library python_library = {
	.language = "python",
	.jit_names = RUNTIME_LIST("py::*"),
	/* namedtuple and dataclasses generate the last two. */
	.standard = RUNTIME_LIST("*:<frozen *>", "*:<shim>", "py::<lambda>:<string>",
				 "py::__create_fn__*:<string>"),
	.standard_directories = RUNTIME_LIST("lib*/python3.*/", "lib*/python3*.zip/"),
	.package_directories = RUNTIME_LIST("site-packages/", "dist-packages/", "*.egg/"),
	.entry_points = RUNTIME_LIST("*/__main__.py"),
};

static const struct runtime_library ruby_library = {
	.language = "ruby",
	.standard = RUNTIME_LIST("*:<internal:*>"),
	.standard_directories = RUNTIME_LIST("lib*/ruby/[0-9]*/", "lib/*-linux-*/ruby/[0-9]*/"),
	.package_directories = RUNTIME_LIST("gems/", "vendor_ruby/", "site_ruby/"),
	.entry_points = RUNTIME_LIST("*/exe/*", "*/bin/*"),
};

static const struct runtime_library php_library = {
	.language = "php",
	.standard_directories = RUNTIME_LIST("lib*/php/"),
	.package_directories = RUNTIME_LIST("vendor/", "usr/share/php/"),
	.entry_points = RUNTIME_LIST("*/bin/*"),
};

static const struct runtime_library java_library = {
	.language = "java",
	.jit_names = RUNTIME_LIST("!*::*", "!RegExp*", "?*.?*(*)"),
	.jit_binary = "libjvm.so",
	/* The JDK's tools, such as javac, are programs. jcmd and perf's agent put the result's type first. */
	.standard =
		RUNTIME_LIST("!com.sun.tools.*", "!com.sun.source.*", "!jdk.javadoc.*", "java.*", "javax.*",
			     "jdk.*", "sun.*", "com.sun.*", "kotlin.*", "scala.*", "* java.*(*", "* jdk.*(*",
			     "* sun.*(*", "*/lib/jvm/*.so", "*/libjava.so", "*/libjli.so", "*/libjimage.so",
			     "*/libnio.so", "*/libnet.so", "*/libzip.so", "*/libverify.so", "*/libjsvml.so"),
};

static const struct runtime_library javascript_library = {
	.language = "javascript",
	.jit_names = RUNTIME_LIST("JS:*", "Script:*", "Eval:*", "LazyCompile:*", "Function:*",
				  "InterpretedFunction:*"),
	.standard = RUNTIME_LIST("* node:*", "* /usr/share/nodejs/cjs-module-lexer/*"),
	.package_directories = RUNTIME_LIST("node_modules/", "usr/share/nodejs/", "usr/lib/nodejs/",
					    "usr/lib/*-linux-*/nodejs/"),
	.entry_points = RUNTIME_LIST("*/bin/*"),
};

const struct runtime_library *runtime_library_at(size_t index)
{
	static const struct runtime_library *const all[] = { &python_library, &ruby_library, &php_library,
							     &javascript_library, &java_library };

	return index < ARRAY_SIZE(all) ? all[index] : NULL;
}
