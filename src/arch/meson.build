core_sources += files('arch.c', 'frame_convention.c')
