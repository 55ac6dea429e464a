executable('image_probe', 'image_probe.c', dependencies: internal)
executable('cfi_probe', 'cfi_probe.c', dependencies: internal)

# The guest tests cross-compile this themselves. Here it meets the warnings and the linter.
static_library('record_main', '../guest/record_main.c', include_directories: includes)
