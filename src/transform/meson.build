tool_sources += files(
  'archive/inventory.c',
  'archive/packing.c',
  'inject/images.c',
  'inject/plan.c',
  'inject/records.c',
  'inject/rewrite.c',
)
