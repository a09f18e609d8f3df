/* Loads a build as a module, once per device, and launches it.

   Each kernel keeps a copy of its code: PTX must end in a zero, HIP may read a code object for as long as the
   module lives, and the copy is what finds the kernel again. */
#include "runtime/cuda/cuda.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS_ALONG_X = INT32_MAX, MOST_BLOCKS_ALONG_Y_OR_Z = 65535 };
enum { JIT_ERROR_LOG = 5, JIT_ERROR_LOG_BYTES = 6, FUNCTION_MOST_DYNAMIC_SHARED = 8 }; /* CUDA's */

typedef struct {
    _Alignas(128) char opaque[128];
} tensor_map;

struct driver_kernel {
    driver_kernel *next;
    void *module, *function;
    uint32_t lanes, dynamic_shared_bytes, code_bytes;
    bool starts_early;
    _Alignas(16) char code[];
};

/* AMD's code objects state their shared memory themselves. */
static bool takes_ptx(const cu_device *d)
{
    return d->base.profile.vendor == KILN_VENDOR_NVIDIA;
}

/* Such a kernel itself waits for the one before it, so that can hide its launch. Graphs take this from
 * CUDA 12.3 on. */
static bool can_start_early(const cu_device *d, const char *code)
{
    const uint32_t *version = d->base.profile.driver_version;
    return d->api.launch_as && (version[0] > 12 || (version[0] == 12 && version[1] >= 3)) &&
           strstr(code, "griddepcontrol.wait;");
}

static void destroy_kernel(const cu_device *d, driver_kernel *kernel)
{
    if (kernel->module)
        (void)CU_WITHIN(d, true, d->api.module_unload(kernel->module));
    free(kernel);
}

void kiln_cu_release_kernels(cu_device *d)
{
    for (size_t i = 0; i < CU_KERNEL_BUCKETS; i++) {
        for (driver_kernel *kernel = d->kernels[i], *next; kernel; kernel = next) {
            next = kernel->next;
            destroy_kernel(d, kernel);
        }
    }
}

/* Gives the device's kernel that is like `wanted` and has this code. If there is none, that becomes `fresh`,
   which may be NULL. */
static driver_kernel *intern(cu_device *d, const driver_kernel *wanted, const void *code,
                             driver_kernel *fresh)
{
    pthread_mutex_lock(&d->lock);
    driver_kernel **link = &d->kernels[wanted->code_bytes % CU_KERNEL_BUCKETS];
    while (*link && ((*link)->code_bytes != wanted->code_bytes ||
                     (*link)->dynamic_shared_bytes != wanted->dynamic_shared_bytes ||
                     memcmp((*link)->code, code, wanted->code_bytes) != 0))
        link = &(*link)->next;
    if (!*link)
        *link = fresh;
    driver_kernel *kernel = *link;
    pthread_mutex_unlock(&d->lock);
    return kernel;
}

static int load_module(const cu_device *d, driver_kernel *kernel, const char *entry, kiln_error *log)
{
    int options[] = { JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES };
    void *values[] = { log->message, (void *)(sizeof log->message - 1) }, *module; /* NOLINT(performance-*) */
    int result = d->api.module_load(&module, kernel->code, takes_ptx(d) ? 2 : 0, options, values);
    if (result)
        return result;
    kernel->module = module;
    result = d->api.module_function(&kernel->function, module, entry);
    if (!result && kernel->dynamic_shared_bytes)
        result = d->api.set_function_attribute(kernel->function, FUNCTION_MOST_DYNAMIC_SHARED,
                                               (int)kernel->dynamic_shared_bytes);
    return result;
}

kiln_status kiln_cu_kernel_load(kiln_device *device, const manifest_build *build, kiln_native_kernel *native,
                                driver_kernel **kernel, kiln_error *error)
{
    (void)native;
    cu_device *d = (cu_device *)device;
    if (!build->code.count || !build->entry || !build->lanes)
        return kiln_fail(error, KILN_BAD_PACKAGE, "a kernel for %s lacks its code, its name or its lanes",
                         build->isa);
    if (build->views.count && !d->api.encode_view)
        return kiln_fail(error, KILN_UNSUPPORTED, "%s makes bulk copies, which this driver lacks",
                         build->entry);
    const driver_kernel wanted = { .lanes = build->lanes,
                                   .dynamic_shared_bytes = takes_ptx(d) ? build->shared_bytes : 0,
                                   .code_bytes = build->code.count };
    if ((*kernel = intern(d, &wanted, build->code.at, NULL)))
        return KILN_OK;

    /* Compiling is slow, so it holds no lock; of two threads that race, one throws its module away. */
    driver_kernel *fresh = calloc(1, sizeof *fresh + wanted.code_bytes + 1);
    if (!fresh)
        return kiln_cu_check(&d->api, CU_OUT_OF_MEMORY, "load a kernel", error);
    *fresh = wanted;
    memcpy(fresh->code, build->code.at, wanted.code_bytes);
    fresh->starts_early = can_start_early(d, fresh->code);
    kiln_error log = { "" }, cause;
    int result = CU_WITHIN(d, true, load_module(d, fresh, build->entry, &log));
    *kernel = result ? NULL : intern(d, &wanted, build->code.at, fresh);
    if (*kernel != fresh)
        destroy_kernel(d, fresh);
    kiln_status status = kiln_cu_check(&d->api, result, "load a kernel", &cause);
    return status ? kiln_fail(error, status, "%s, in %s%s%s", cause.message, build->entry,
                              *log.message ? ": " : "", log.message)
                  : KILN_OK;
}

manifest_usage kiln_cu_kernel_usage(kiln_device *device, const driver_kernel *kernel)
{
    enum { FUNCTION_LOCAL_BYTES = 3, FUNCTION_REGISTERS = 4 };
    const cu_device *d = (cu_device *)device;
    int registers = 0, bytes = 0;
    if (CU_WITHIN(d, true,
                  d->api.function_attribute(&registers, FUNCTION_REGISTERS, kernel->function)
                      ?: d->api.function_attribute(&bytes, FUNCTION_LOCAL_BYTES, kernel->function)))
        return (manifest_usage){ 0 };
    return (manifest_usage){ .registers = (uint32_t)registers, .private_bytes = (uint32_t)bytes };
}

static unsigned at_most(uint64_t count, uint64_t limit)
{
    return (unsigned)(count < limit ? count : limit);
}

static int launch_early(const cu_device *d, void *stream, const driver_kernel *kernel, const unsigned *blocks,
                        void **list)
{
    enum { PROGRAMMATIC_STREAM_SERIALIZATION = 6 };
    const struct { /* CUlaunchAttribute */
        int id;
        _Alignas(8) int value[16];
    } attribute = { PROGRAMMATIC_STREAM_SERIALIZATION, { true } };
    const struct { /* CUlaunchConfig */
        unsigned blocks[3], lanes[3], shared_bytes;
        const void *stream, *attributes;
        unsigned attribute_count;
    } config = { { blocks[0], blocks[1], blocks[2] },
                 { kernel->lanes, 1, 1 },
                 kernel->dynamic_shared_bytes,
                 stream,
                 &attribute,
                 1 };
    return d->api.launch_as(&config, kernel->function, list, NULL);
}

/* The arguments are copied by the call. CUDA takes a list of them: the block, and then any tensor maps. HIP's
   documented way is a buffer with its size. */
static int launch_part(const cu_device *d, void *stream, const driver_launch *launch, const unsigned *blocks,
                       tensor_map *maps)
{
    const driver_kernel *kernel = launch->kernel;
    size_t bytes = launch->arg_bytes;
    void *list[] = { launch->args, maps };
    if (kernel->starts_early)
        return launch_early(d, stream, kernel, blocks, list);
    void *buffer[] = { (void *)1, launch->args, (void *)2, &bytes,
                       (void *)3 }; /* its place, its size, the end */
    return d->api.launch(kernel->function, blocks[0], blocks[1], blocks[2], kernel->lanes, 1, 1,
                         kernel->dynamic_shared_bytes, stream, takes_ptx(d) ? list : NULL,
                         takes_ptx(d) ? NULL : buffer);
}

static int encode_view(const cu_device *d, const scheduled_view *view, kiln_binding at, tensor_map *map)
{
    enum { NOT_INTERLEAVED = 0, FETCH_128_BYTES = 2, FILL_WITH_ZEROS = 0 };
    const manifest_view *form = view->form;
    const unsigned box[] = { form->row_bytes / form->element_bytes, form->rows, 1, 1, 1 },
                   steps[] = { 1, 1, 1, 1, 1 };
    const int type = form->element_bytes == 2,
              swizzle = __builtin_ctz(form->row_bytes / 16); /* CUDA's numbers */
    return d->api.encode_view(map, type, form->rank, cu_pointer(at), view->extents, view->strides + 1, box,
                              steps, NOT_INTERLEAVED, swizzle, FETCH_128_BYTES, FILL_WITH_ZEROS);
}

static int launch_resident(const cu_device *d, void *stream, const driver_launch *launch)
{
    tensor_map maps[MANIFEST_MOST_VIEWS];
    for (uint32_t i = 0; i < launch->view_count; i++) {
        int result = encode_view(d, &launch->views[i], launch->bindings[launch->views[i].pointer], &maps[i]);
        if (result)
            return result;
    }
    unsigned blocks[] = { 1, 1, 1 };
    for (int axis = 0; axis < 3; axis++)
        blocks[0] = at_most((uint64_t)blocks[0] * launch->blocks[axis],
                            (uint64_t)d->base.profile.cores * launch->resident);
    memcpy(launch->args->first_block, launch->blocks, sizeof launch->blocks);
    return launch_part(d, stream, launch, blocks, maps);
}

int kiln_cu_queue_launch(const cu_device *d, void *stream, const driver_launch *launch)
{
    if (launch->resident)
        return launch_resident(d, stream, launch);
    const uint32_t *all = launch->blocks, tall = MOST_BLOCKS_ALONG_Y_OR_Z;
    uint32_t wide = at_most(d->api.vendor->most_lanes_along_x / launch->kernel->lanes, MOST_BLOCKS_ALONG_X);
    int result = 0;
    for (uint64_t z = 0; !result && z < all[2]; z += tall)
        for (uint64_t y = 0; !result && y < all[1]; y += tall)
            for (uint64_t x = 0; !result && x < all[0]; x += wide) {
                uint32_t first[] = { (uint32_t)x, (uint32_t)y, (uint32_t)z };
                memcpy(launch->args->first_block, first, sizeof first);
                unsigned part[] = { at_most(all[0] - x, wide), at_most(all[1] - y, tall),
                                    at_most(all[2] - z, tall) };
                result = launch_part(d, stream, launch, part, NULL);
            }
    return result;
}
