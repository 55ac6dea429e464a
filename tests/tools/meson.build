executable('image_probe', 'image_probe.c', dependencies: internal)
executable('cfi_probe', 'cfi_probe.c', dependencies: internal)
