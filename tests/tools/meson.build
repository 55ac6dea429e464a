executable('image_probe', 'image_probe.c', dependencies: internal)
