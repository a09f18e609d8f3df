/* What a device API must supply. The public functions check their arguments, so a driver need not.

   A driver's objects start with the structs below, and it allocates them itself. */
#ifndef KILN_DRIVER_H
#define KILN_DRIVER_H

#include "tiling/records.h"
#include "tiling/rules.h"
#include "tiling/schedule.h"

#include <kiln/interop.h>
#include <kiln/package.h>

typedef struct kiln_driver kiln_driver;
typedef struct driver_kernel driver_kernel;

struct kiln_device {
    const kiln_driver *driver;
    kiln_profile profile;
    char name[32], description[384];
    bool software; /* it runs on the host's processor */

    /* A driver zeroes these. */
    kiln_rules rules;
    tuning_records records;
    kiln_arena records_arena;
    const kiln_profile *planned_as; /* `kiln check` has the twin run the plans of this profile */
};

struct kiln_buffer {
    kiln_device *device;
    uint64_t bytes;
    uint64_t address; /* what goes into kiln_kernel_args.pointers */
    bool read_only;   /* for kernels */
};

/* A driver zeroes what follows `device` in these two; it is the public functions' to keep. */
struct kiln_stream {
    kiln_device *device;
    kiln_timer *timers; /* those marked on it that no sync has finished yet */
};

struct kiln_timer {
    kiln_device *device;
    enum { TIMER_UNUSED, TIMER_STARTED, TIMER_STOPPED, TIMER_READY, TIMER_DESTROYED } state;
    kiln_stream *stream; /* from its start to the sync that finishes it */
    kiln_timer *next;
};

/* A plan's tiling data, where kernels can read it. */
typedef struct {
    kiln_buffer *buffer;
    uint64_t offset, bytes;
} driver_constants;

typedef struct {
    driver_kernel *kernel;
    uint32_t blocks[3];     /* none is 0; the driver runs a large grid in parts */
    kiln_kernel_args *args; /* first_block is the driver's to set */
    uint32_t arg_bytes;
    const kiln_binding *bindings; /* what each address in `args` stands for; zeros if there is no memory */
    uint64_t tensor_bytes;        /* of all the tensors among them */
    const scheduled_view *views;
    uint32_t view_count, resident; /* see manifest_build */
    kiln_binding tiling;           /* zeros unless the build takes its address */
} driver_launch;

struct kiln_driver {
    const char *name;
    kiln_status (*count)(size_t *count, kiln_error *error);
    /* With `imposed`, the device takes on that profile, or refuses. */
    kiln_status (*open)(size_t index, const kiln_profile *imposed, kiln_device **device, kiln_error *error);
    void (*close)(kiln_device *device);

    kiln_status (*buffer_create)(kiln_device *device, uint64_t bytes, kiln_buffer **buffer,
                                 kiln_error *error);
    void (*buffer_destroy)(kiln_buffer *buffer);
    kiln_status (*write)(kiln_binding to, const void *data, uint64_t bytes, kiln_error *error);
    kiln_status (*read)(kiln_binding from, void *data, uint64_t bytes, kiln_error *error);

    /* Both are called for every plan, so both are cheap after the first time. */
    kiln_status (*constants_create)(kiln_device *device, const void *data, uint64_t bytes,
                                    driver_constants *constants, kiln_error *error);
    void (*constants_destroy)(driver_constants constants);

    /* A kernel lasts until its device closes, whatever becomes of the package; loading the same code again
       gives the same one. `native` is set for a build in host code. */
    kiln_status (*kernel_load)(kiln_device *device, const manifest_build *build, kiln_native_kernel *native,
                               driver_kernel **kernel, kiln_error *error);

    kiln_status (*stream_create)(kiln_device *device, kiln_stream **stream, kiln_error *error);
    void (*stream_destroy)(kiln_stream *stream);
    /* When either of these two has failed, the device has no more use for the stream's timers. */
    kiln_status (*flush)(kiln_stream *stream, kiln_error *error);
    kiln_status (*sync)(kiln_stream *stream, kiln_error *error);
    /* Each of these sees all that the stream did before. A clear's offset and size are multiples of 4. */
    kiln_status (*launch)(kiln_stream *stream, const driver_launch *launch, kiln_error *error);
    kiln_status (*clear)(kiln_stream *stream, kiln_binding to, uint64_t bytes, kiln_error *error);
    kiln_status (*copy)(kiln_stream *stream, kiln_binding to, kiln_binding from, uint64_t bytes,
                        kiln_error *error);

    kiln_status (*timer_create)(kiln_device *device, kiln_timer **timer, kiln_error *error);
    void (*timer_destroy)(kiln_timer *timer);
    kiln_status (*timer_mark)(kiln_timer *timer, kiln_stream *stream, bool stop, kiln_error *error);
    kiln_status (*timer_read)(kiln_timer *timer, double *seconds, kiln_error *error);

    /* What the code that the driver made of a kernel takes. NULL where the API does not tell. */
    manifest_usage (*kernel_usage)(kiln_device *device, const driver_kernel *kernel);

    /* For <kiln/interop.h>; NULL where the driver has no such thing. */
    kiln_status (*buffer_wrap)(kiln_device *device, void *memory, uint64_t bytes, kiln_buffer **buffer,
                               kiln_error *error);
    kiln_status (*stream_wrap)(kiln_device *device, void *native, kiln_stream **stream, kiln_error *error);
    /* For kiln_run_check: a fault of the device's that no sync has had the chance to report. */
    kiln_status (*check_results)(kiln_device *device, kiln_error *error);
};

/* What every device goes through once its driver has made it: it takes the rules and the tuning records that
   the environment names. */
kiln_status kiln_rules_from_environment(kiln_rules *rules, kiln_error *error);
kiln_status kiln_tuning_from_environment(kiln_device *device, kiln_error *error);
static inline kiln_status kiln_device_configure(kiln_device *device, kiln_error *error)
{
    return kiln_rules_from_environment(&device->rules, error) ?: kiln_tuning_from_environment(device, error);
}

extern const kiln_driver kiln_cuda_driver, kiln_hip_driver, kiln_vulkan_driver, kiln_opencl_driver,
    kiln_cpu_driver, kiln_twin_driver;

#endif
