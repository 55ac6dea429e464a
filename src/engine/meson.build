core_sources += files(
  'binaries.c',
  'block.c',
  'combined.c',
  'cures.c',
  'deferred.c',
  'engine.c',
  'filter.c',
  'findings.c',
  'function_bounds.c',
  'hybrid.c',
  'jit_detail.c',
  'live.c',
  'live_profile.c',
  'merger.c',
  'profile.c',
  'scanner.c',
  'sequence.c',
  'short_stacks.c',
  'stack.c',
  'symbolise.c',
  'unwinding.c',
  'waits.c',
  'worker.c',
)

api_sources = files(
  'api.c',
  'api_error.c',
  'api_query.c',
  'api_sample.c',
)
api_version_script = meson.current_source_dir() / 'libsonde.map'
