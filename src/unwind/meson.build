core_sources += files('end.c')
