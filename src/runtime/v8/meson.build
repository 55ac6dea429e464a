core_dependencies += is_static ? cc.find_library('yajl_s') : dependency('yajl')

core_sources += files(
  'builtin.c',
  'call_sites.c',
  'code.c',
  'compiled.c',
  'function.c',
  'heap.c',
  'isolate.c',
  'layout.c',
  'leaf_aarch64.c',
  'leaf_x86_64.c',
  'regexp.c',
  'script.c',
  'source_map.c',
  'source_map_json.c',
  'stack.c',
  'survey.c',
  'url.c',
  'v8.c',
  'wasm.c',
)
