core_sources += files(
  'attach.c',
  'binary.c',
  'frames.c',
  'jit.c',
  'lines.c',
  'loops.c',
  'names.c',
  'php.c',
  'values.c',
)
