core_sources += files(
  'attach.c',
  'jit.c',
  'line.c',
  'object.c',
  'place.c',
  'tags.c',
  'thread.c',
  'versions.c',
  'walk.c',
)
