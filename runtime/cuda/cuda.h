/* The drivers `cuda` and `hip`. CUDA's driver API and HIP's module API differ in little but their names, so
   one implementation serves both, and a cu_vendor holds what does differ. Neither API's headers are needed:
   the few functions that Kiln calls are declared here.

   Both APIs keep a current device per thread. Every entry point makes Kiln's current, and puts the caller's
   back before it returns. A run only queues launches and a clear, so a stream may be capturing it. */
#ifndef KILN_CUDA_H
#define KILN_CUDA_H

#include "runtime/driver.h"
#include "runtime/error.h"

#include <pthread.h>

/* The member, its name in CUDA and in HIP, and its parameters. Each returns 0 or an error's number. Device
   addresses and handles are pointers here, which is how a 64-bit host passes CUDA's integers too. A name
   after a question mark may be missing. */
#define CU_FUNCTIONS(F) \
    F(init, "cuInit", "hipInit", unsigned) \
    F(error_text, "cuGetErrorString", "hipDrvGetErrorString", int, const char **) \
    F(version, "cuDriverGetVersion", "hipRuntimeGetVersion", int *) \
    F(device_count, "cuDeviceGetCount", "hipGetDeviceCount", int *) \
    F(device_get, "cuDeviceGet", "hipDeviceGet", int *, int) \
    F(device_name, "cuDeviceGetName", "hipDeviceGetName", char *, int, int) \
    F(device_attribute, "cuDeviceGetAttribute", "hipDeviceGetAttribute", int *, int, int) \
    F(device_memory, "cuDeviceTotalMem_v2", "hipDeviceTotalMem", size_t *, int) \
    F(swap_capture_mode, "cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode", int *) \
    F(allocate, "cuMemAlloc_v2", "hipMalloc", void **, size_t) \
    F(release, "cuMemFree_v2", "hipFree", void *) \
    F(pointer_attribute, "cuPointerGetAttribute", "hipPointerGetAttribute", void *, int, void *) \
    F(copy_in, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", void *, const void *, size_t, void *) \
    F(copy_out, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", void *, const void *, size_t, void *) \
    F(copy_within, "cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync", void *, const void *, size_t, void *) \
    F(fill_words, "cuMemsetD32Async", "hipMemsetD32Async", void *, int, size_t, void *) \
    F(module_load, "cuModuleLoadDataEx", "hipModuleLoadDataEx", void **, const void *, unsigned, int *, \
      void **) \
    F(module_unload, "cuModuleUnload", "hipModuleUnload", void *) \
    F(module_function, "cuModuleGetFunction", "hipModuleGetFunction", void **, void *, const char *) \
    F(function_attribute, "cuFuncGetAttribute", "hipFuncGetAttribute", int *, int, void *) \
    F(launch, "cuLaunchKernel", "hipModuleLaunchKernel", void *, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, void *, void **, void **) \
    F(launch_as, "?cuLaunchKernelEx", "", const void *, void *, void **, void **) \
    F(stream_create, "cuStreamCreate", "hipStreamCreateWithFlags", void **, unsigned) \
    F(stream_destroy, "cuStreamDestroy_v2", "hipStreamDestroy", void *) \
    F(stream_sync, "cuStreamSynchronize", "hipStreamSynchronize", void *) \
    F(event_create, "cuEventCreate", "hipEventCreateWithFlags", void **, unsigned) \
    F(event_destroy, "cuEventDestroy_v2", "hipEventDestroy", void *) \
    F(event_record, "cuEventRecord", "hipEventRecord", void *, void *) \
    F(event_elapsed, "cuEventElapsedTime", "hipEventElapsedTime", float *, void *, void *) \
    F(context_retain, "cuDevicePrimaryCtxRetain", "", void **, int) \
    F(context_release, "cuDevicePrimaryCtxRelease_v2", "", int) \
    F(context_push, "cuCtxPushCurrent_v2", "", void *) \
    F(context_pop, "cuCtxPopCurrent_v2", "", void **) \
    F(set_function_attribute, "cuFuncSetAttribute", "", void *, int, int) \
    F(encode_view, "?cuTensorMapEncodeTiled", "", void *, int, unsigned, void *, const uint64_t *, \
      const uint64_t *, const unsigned *, const unsigned *, int, int, int, int) \
    F(get_device, "", "hipGetDevice", int *) \
    F(set_device, "", "hipSetDevice", int) \
    F(device_properties, "", "hipGetDevicePropertiesR0600", void *, int)

/* Numbers on which the two agree. */
enum { CU_OUT_OF_MEMORY = 2, CU_STREAM_NON_BLOCKING = 1, CU_CAPTURE_RELAXED = 2 };

typedef struct cu_device cu_device;

typedef struct {
    const char *driver, *title;
    const char *missing;              /* what to say when no library opens */
    const char *libraries[5];         /* in order of preference, up to a NULL */
    const char *symbols;              /* in the order of CU_FUNCTIONS, each ended by a zero */
    int no_device_errors[2];          /* with which the API fails to start when there is nothing to run on */
    int version_major, version_minor; /* what the two count for in the API's version number */
    int least_version;
    int cores_attribute, shared_attribute;
    uint64_t most_lanes_along_x; /* of one launch */
    /* Gives the name of the device's profile, which need not exist. */
    int (*architecture)(const cu_device *d, int version, char *name, size_t room);
} cu_vendor;

typedef struct {
    const cu_vendor *vendor;
#define CU_MEMBER(member, cuda, hip, ...) int (*member)(__VA_ARGS__);
    CU_FUNCTIONS(CU_MEMBER) /* NULL where the vendor has no such function */
} cu_api;

enum { CU_KERNEL_BUCKETS = 127 };

typedef struct cu_buffer {
    kiln_buffer base;
    bool owned;
    struct cu_buffer *next; /* among the spare ones */
} cu_buffer;

struct cu_device {
    kiln_device base;
    cu_api api;
    int ordinal, handle;
    void *context;   /* CUDA's primary context */
    void *transfers; /* the stream of writes and reads, which thus wait for no other */
    char model[256];
    pthread_mutex_t lock; /* of what follows */
    cu_buffer *spare_constants;
    driver_kernel *kernels[CU_KERNEL_BUCKETS];
};

/* What the calling thread had before Kiln's device became its current one. */
typedef struct {
    bool entered, relaxed;
    int device, capture_mode;
} cu_visit;

/* device.c. Leave after every entry, even one that failed. Allocating, loading and waiting would spoil any
   capture that is under way, on whatever stream, so they enter with `relax`. */
int kiln_cu_enter(const cu_device *d, bool relax, cu_visit *visit);
void kiln_cu_leave(const cu_device *d, cu_visit *visit);
kiln_status kiln_cu_check(const cu_api *api, int result, const char *action, kiln_error *error);
kiln_status kiln_cu_count(const cu_vendor *vendor, size_t *count, kiln_error *error);
kiln_status kiln_cu_open(const cu_vendor *vendor, size_t index, const kiln_profile *imposed,
                         kiln_device **device, kiln_error *error);
void kiln_cu_close(kiln_device *device);

/* The result of `calls`, made with the device current. */
#define CU_WITHIN(d, relax, calls) \
    ({ \
        cu_visit visit_; \
        int result_ = kiln_cu_enter(d, relax, &visit_) ?: (calls); \
        kiln_cu_leave(d, &visit_); \
        result_; \
    })

static inline void *cu_pointer(kiln_binding at)
{
    return (void *)(uintptr_t)(at.buffer->address + at.offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* memory.c */
kiln_status kiln_cu_buffer_create(kiln_device *device, uint64_t bytes, kiln_buffer **buffer,
                                  kiln_error *error);
kiln_status kiln_cu_buffer_wrap(kiln_device *device, void *memory, uint64_t bytes, kiln_buffer **buffer,
                                kiln_error *error);
void kiln_cu_buffer_destroy(kiln_buffer *buffer);
kiln_status kiln_cu_write(kiln_binding to, const void *data, uint64_t bytes, kiln_error *error);
kiln_status kiln_cu_read(kiln_binding from, void *data, uint64_t bytes, kiln_error *error);
kiln_status kiln_cu_constants_create(kiln_device *device, const void *data, uint64_t bytes,
                                     driver_constants *constants, kiln_error *error);
void kiln_cu_constants_destroy(driver_constants constants);

/* kernel.c */
kiln_status kiln_cu_kernel_load(kiln_device *device, const manifest_build *build, kiln_native_kernel *native,
                                driver_kernel **kernel, kiln_error *error);
manifest_usage kiln_cu_kernel_usage(kiln_device *device, const driver_kernel *kernel);
void kiln_cu_release_kernels(cu_device *d);
int kiln_cu_queue_launch(const cu_device *d, void *stream, const driver_launch *launch);

/* stream.c */
kiln_status kiln_cu_stream_create(kiln_device *device, kiln_stream **stream, kiln_error *error);
kiln_status kiln_cu_stream_wrap(kiln_device *device, void *native, kiln_stream **stream, kiln_error *error);
void kiln_cu_stream_destroy(kiln_stream *stream);
kiln_status kiln_cu_flush(kiln_stream *stream, kiln_error *error);
kiln_status kiln_cu_sync(kiln_stream *stream, kiln_error *error);
kiln_status kiln_cu_launch(kiln_stream *stream, const driver_launch *launch, kiln_error *error);
kiln_status kiln_cu_clear(kiln_stream *stream, kiln_binding to, uint64_t bytes, kiln_error *error);
kiln_status kiln_cu_copy(kiln_stream *stream, kiln_binding to, kiln_binding from, uint64_t bytes,
                         kiln_error *error);
kiln_status kiln_cu_timer_create(kiln_device *device, kiln_timer **timer, kiln_error *error);
void kiln_cu_timer_destroy(kiln_timer *timer);
kiln_status kiln_cu_timer_mark(kiln_timer *timer, kiln_stream *stream, bool stop, kiln_error *error);
kiln_status kiln_cu_timer_read(kiln_timer *timer, double *seconds, kiln_error *error);

#endif
