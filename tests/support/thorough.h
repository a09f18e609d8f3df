/* How much a test can afford. lavapipe takes about a second to compile a kernel that reduces, so there an
   operator with many of them runs all its candidates in one type, and a few cases in the others. */
#ifndef TESTS_THOROUGH_H
#define TESTS_THOROUGH_H

#include "tests/support/harness.h"

#include <stdlib.h>

/* True on the twin and on a GPU; on lavapipe only if KILN_TEST_THOROUGH is set. */
static inline bool harness_is_thorough(void)
{
    return getenv("KILN_TEST_THOROUGH") || !strstr(kiln_device_description(harness_device()), "llvmpipe");
}

#endif
