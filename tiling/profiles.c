/* The table of profiles. A driver starts from one of these and fills in what its device reports. */
#include "tiling/profiles.h"

#include <stdio.h>
#include <string.h>

#define PROFILE(maker, target, units, subgroup, lanes, shared_kib, arguments) \
    { .size = sizeof(kiln_profile), \
      .vendor = KILN_VENDOR_##maker, \
      .name = (target), \
      .isa = (target), \
      .features = PROFILE_ALL_FEATURES, \
      .cores = (units), \
      .subgroup_size = (subgroup), \
      .max_lanes = (lanes), \
      .shared_bytes = (shared_kib) * 1024, \
      .argument_bytes = (arguments), \
      .simt_words = PROFILE_SIMT_WORDS, \
      .max_buffer_bytes = UINT64_C(1) << 48 }

/* An AMD target has the compute units of a large card of its kind. */
/* clang-format off */
static const kiln_profile profiles[] = {
    /*      vendor name      cores subgroup    lanes  shared KiB  argument bytes */
    PROFILE(OTHER, "vulkan",    32,       0,    1024,         48,   128),
    PROFILE(OTHER, "twin",       4,       1, 1 << 20,    1 << 20, 32768),
    PROFILE(AMD,   "gfx908",   120,      64,    1024,         64,  4096),
    PROFILE(AMD,   "gfx90a",   104,      64,    1024,         64,  4096),
    PROFILE(AMD,   "gfx942",   304,      64,    1024,         64,  4096),
    PROFILE(AMD,   "gfx950",   256,      64,    1024,        160,  4096),
    PROFILE(AMD,   "gfx1030",   80,      32,    1024,         64,  4096),
    PROFILE(AMD,   "gfx1100",   96,      32,    1024,         64,  4096),
    PROFILE(AMD,   "gfx1201",   64,      32,    1024,         64,  4096),
};
/* clang-format on */

enum { PROFILE_COUNT = sizeof profiles / sizeof *profiles };

const kiln_profile *kiln_profile_at(size_t index)
{
    return index < PROFILE_COUNT ? &profiles[index] : NULL;
}

const kiln_profile *kiln_profile_named(const char *name)
{
    size_t length = strcspn(name, ":");
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        if (!strncmp(profiles[i].name, name, length) && !profiles[i].name[length])
            return &profiles[i];
    return NULL;
}

kiln_status kiln_profile_find(const char *name, const kiln_profile **profile, kiln_error *error)
{
    *profile = name ? kiln_profile_named(name) : NULL;
    if (*profile)
        return KILN_OK;
    if (error) {
        char *text = error->message;
        size_t room = sizeof error->message;
        size_t used =
            (size_t)snprintf(text, room, "unknown target '%.200s'; the targets are", name ? name : "");
        for (size_t i = 0; i < PROFILE_COUNT && used < room; i++)
            used += (size_t)snprintf(text + used, room - used, "%s %s", i ? "," : "", profiles[i].name);
    }
    return KILN_NOT_FOUND;
}
