core_sources += files(
  'attach.c',
  'binding.c',
  'code.c',
  'frame_objects.c',
  'interpreter_frames.c',
  'layout.c',
  'lines.c',
  'python.c',
  'states.c',
  'verify.c',
  'walk.c',
)
