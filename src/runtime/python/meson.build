core_sources += files(
  'attach.c',
  'code.c',
  'frame_objects.c',
  'function.c',
  'interpreter_frames.c',
  'layout.c',
  'lines.c',
  'pieces.c',
  'python.c',
  'states.c',
  'verify.c',
  'walk.c',
)
