core_sources += files(
  'attach.c',
  'binary.c',
  'frames.c',
  'jit.c',
  'lines.c',
  'loops.c',
  'names.c',
  'patterns.c',
  'php.c',
  'values.c',
)
