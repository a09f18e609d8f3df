/* The named device profiles. kiln_profile_at and kiln_profile_find of <kiln/kiln.h> read the same table. */
#ifndef KILN_PROFILES_H
#define KILN_PROFILES_H

#include <kiln/kiln.h>

enum {
    PROFILE_ALL_FEATURES =
        KILN_FEATURE_INT64 | KILN_FEATURE_FLOAT16 | KILN_FEATURE_STORAGE8 | KILN_FEATURE_STORAGE16,
    PROFILE_SIMT_WORDS = 19968, /* Ascend's limit for a core; it serves until a device is measured */
};

/* NULL if there is none. What follows a colon is ignored, as in "gfx90a:sramecc+:xnack-". */
const kiln_profile *kiln_profile_named(const char *name);

#endif
