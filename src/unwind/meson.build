core_sources += files(
  'bare_aarch64.c',
  'bare_x86_64.c',
  'cfi_entry.c',
  'cfi_row.c',
  'cfi_table.c',
  'end.c',
  'expression.c',
  'location.c',
  'rule.c',
  'rule_cache.c',
  'step.c',
  'unwind.c',
)
