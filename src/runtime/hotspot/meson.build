# The Java agent spells names with the same code.
java_names_source = files('names.c')

core_sources += java_names_source + files(
  'code_blob.c',
  'continuation.c',
  'frames.c',
  'hotspot.c',
  'innermost.c',
  'interpreter.c',
  'method.c',
  'nmethod.c',
  'stub_code.c',
  'thread.c',
  'trace.c',
  'trace_aarch64.c',
  'trace_x86.c',
  'vm_structs.c',
)
