core_sources += files('arch.c')
