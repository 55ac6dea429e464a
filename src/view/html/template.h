/* The page before and after its data, with its styles and scripts. embed.py makes them while building. */
#pragma once

extern const char html_start[], html_end[];
