tool_sources += files(
  'draw.c',
  'keys.c',
  'listing.c',
  'outline.c',
  'page.c',
  'pages.c',
  'row_writer.c',
  'scroll.c',
  'table.c',
  'terminal.c',
  'tui.c',
)
tool_dependencies += dependency('ncursesw').partial_dependency(includes: true, link_args: is_static)
