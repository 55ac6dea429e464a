core_sources += files(
  'attach.c',
  'facts.c',
  'instance.c',
  'memory.c',
  'runtime.c',
  'table.c',
  'unreadable.c',
  'walk.c',
)
