/*
 * How malloc() is set up for reading a recording. It concerns the whole process, so a library may not do it.
 */
#pragma once

/*
 * From here on all threads share one heap, and what they free is used again, which saves page faults.
 * Huge pages would save more, but a virtual machine that hands free memory back takes twice as long with
 * them.
 */
void heap_tune(void);
