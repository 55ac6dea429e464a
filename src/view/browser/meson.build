tool_sources += files(
  'browser.c',
  'draw.c',
  'keys.c',
  'listing.c',
  'outline.c',
  'page.c',
  'pages.c',
  'pen.c',
  'scroll.c',
  'table.c',
  'terminal.c',
)
tool_dependencies += dependency('ncursesw').partial_dependency(includes: true)
