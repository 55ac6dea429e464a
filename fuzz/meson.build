fuzz_sources = files(
  'archive.c',
  'binary.c',
  'event.c',
  'expression.c',
  'fuzz.c',
  'jitdump.c',
  'kallsyms.c',
  'perf_map.c',
  'recording.c',
  'runtime.c',
  'source_map.c',
  'unwind.c',
)

# fuzz/run makes the build that has libFuzzer. In any other, the program only replays the files that it is given.
has_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
executable(
  'fuzz',
  fuzz_sources + saved_image_sources + (has_libfuzzer ? [] : files('replay.c')),
  objects: sonde.extract_objects(cli_sources),
  include_directories: test_includes,
  dependencies: internal,
  link_args: has_libfuzzer ? '-fsanitize=fuzzer' : [],
)
