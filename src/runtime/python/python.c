/* CPython, as the rest of sonde sees it. */
#include "runtime/library.h"
#include "runtime/python/layout.h"
#include "runtime/python/walk.h"

static const struct runtime_library library = {
	.jit_names = RUNTIME_LIST("py::*"),
	/* namedtuple and dataclasses generate the last two. */
	.standard = RUNTIME_LIST("*:<frozen *>", "*:<shim>", "py::<lambda>:<string>",
				 "py::__create_fn__*:<string>"),
	.standard_directories = RUNTIME_LIST("lib*/python3.*/", "lib*/python3*.zip/"),
	.package_directories = RUNTIME_LIST("site-packages/", "dist-packages/", "*.egg/"),
	.entry_points = RUNTIME_LIST("*/__main__.py"),
};

const struct runtime python_runtime = {
	.name = "CPython",
	.language = "python",
	/* A function, since a program that embeds Python may have copies of its variables. All versions have it. */
	.symbols = RUNTIME_LIST("PyEval_EvalFrameEx"),
	.programs = RUNTIME_LIST("python", "python[23]", "python[23].[0-9]*", "python3-dbg", "libpython[23]*.so*"),
	.library = &library,
	.layout_size = sizeof(struct python_layout),
	.attach = python_attach,
	.walk = python_walk,
	/* Compilers add suffixes such as ".cold" and ".lto_priv.0", so most patterns end in a star. */
	.functions = {
		[ROLE_LOOP] = RUNTIME_LIST("_PyEval_EvalFrameDefault*"),
		[ROLE_DISPATCH] = RUNTIME_LIST(
			"_TAIL_CALL_*", "_PyEval_EvalFrame", "_PyEval_EvalFrame.*", "_PyEval_Vector*", "_PyEval_EvalCode*", "PyEval_EvalCode*", "PyEval_EvalFrame*",
			"py_trampoline_evaluator*", "_PyFunction_Vectorcall*", "function_code_fastcall*", "call_function*", "do_call_core*",
			"trace_call_function*", "PyObject_Call", "PyObject_Call.*", "PyObject_Call[FMNO]*", "_PyObject_Call*", "_PyObject_FastCall*", "*PyObject_Vectorcall*",
			"_PyObject_MakeTpCall*", "*PyVectorcall_Call*", "object_vacall*", "method_vectorcall*", "_PyMethod_Vectorcall*", "cfunction_vectorcall*",
			"cfunction_call*", "vectorcall_method*", "vectorcall_maybe*", "vectorcall_unbound*", "_Py_VectorCall*", "_Py_BuiltinCall*", "_PyCallMethodDescriptor*", "_Py_CallBuiltinClass*",
			"slot_tp_*", "slot_nb_*", "slot_sq_*", "slot_mp_*", "slot_am_*", "_Py_slot_tp_*", "type_call*", "gen_send*", "gen_iternext*",
			"_PyGen_Send*", "PyGen_am_send*", "PyIter_Send*", "run_mod*", "run_eval_code_obj*"),
		[ROLE_COLLECTOR] = RUNTIME_LIST("collect", "collect.*", "collect_with_callback*", "collect_generations*", "gc_collect*", "_PyGC_Collect*", "PyGC_Collect*", "_Py_RunGC*"),
		[ROLE_COMPILER] = RUNTIME_LIST("_PyAST_Compile*", "PyAST_CompileObject*", "_PyPegen_run_parser*", "_PyParser_ASTFrom*", "PyParser_ASTFrom*", "_PyOptimizer_Optimize*", "_PyJIT_Compile*"),
	},
	.trampolines = RUNTIME_LIST("py::*"),
};
