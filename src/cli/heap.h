/* How malloc() is set up for reading a recording. It concerns the whole process, so a library may not do it.
 */
#pragma once

/* From here on all threads share one heap, which starts with huge pages. Only the first call has an effect.
 */
void heap_use_huge_pages(void);
