core_sources += files(
  'attach.c',
  'attach_elf.c',
  'facts.c',
  'instance.c',
  'libc_thread.c',
  'library.c',
  'memory.c',
  'runtime.c',
  'table.c',
  'unreadable.c',
  'walk.c',
)
subdir('php')
subdir('python')
subdir('hotspot')
subdir('ruby')
subdir('v8')
