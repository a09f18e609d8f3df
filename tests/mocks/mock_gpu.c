/* Stands in for libcuda or, built with MOCK_HIP, for libamdhip64. It runs no kernel. It holds its caller to
   the rules in the two APIs' documentation, and aborts when one is broken.

   Device memory is host memory. A copy from or to the host happens only when its stream is waited for. */
#include "tests/mocks/mock_gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#ifdef MOCK_HIP
#define API(cuda, hip) EXPORTED int hip
enum { IS_HIP = true, VERSION = 60342134, CORES_ATTRIBUTE = 63, SHARED_ATTRIBUTE = 74, SHARED_KIB = 64 };
#else
#define API(cuda, hip) EXPORTED int cuda
enum { IS_HIP = false, VERSION = 12040, CORES_ATTRIBUTE = 16, SHARED_ATTRIBUTE = 97, SHARED_KIB = 227 };
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, NOT_FOUND = 500, CAPTURE_RELAXED = 2 };
typedef enum { MEMORY, STREAM, EVENT, MODULE } kind;

typedef struct object {
    struct object *next;
    kind kind;
    int device;
    char *memory; /* of a module, its caller's code */
    size_t bytes; /* of a module, how much dynamic shared memory it may have */
    double milliseconds;
} object;

static _Thread_local int devices[8] = { IS_HIP ? 0 : -1 }, depth, capture_mode;
static _Thread_local struct {
    void *to, *stream;
    const void *from;
    size_t bytes;
} pending;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static object *objects;
static _Atomic bool started;

static int current(void)
{
    return devices[depth];
}

static void enter(int device)
{
    devices[depth] = device;
}

EXPORTED mock_gpu_state mock_gpu = {
    .devices = 2,
    .version = VERSION,
    .capability = 90,
    .shared_bytes = SHARED_KIB * 1024,
    .architecture = "gfx90a:sramecc+:xnack-",
    .calls_before_failure = -1,
    .current = current,
    .enter = enter,
};

static bool fails_now(void)
{
    if (mock_gpu.calls_before_failure < 0)
        return false;
    return mock_gpu.calls_before_failure-- == 0;
}

#define RULE(holds) \
    ((holds) ? (void)0 : (fprintf(stderr, "%s breaks the rule %s\n", __func__, #holds), abort()))
#define MAY_FAIL \
    RULE(started); \
    if (fails_now()) \
    return OUT_OF_MEMORY
#define SPOILS_A_CAPTURE RULE(!mock_gpu.capturing || capture_mode == CAPTURE_RELAXED)

static object *make(kind kind, char *memory, size_t bytes)
{
    RULE(current() >= 0);
    object *made = malloc(sizeof *made);
    pthread_mutex_lock(&lock);
    *made = (object){ objects, kind, current(), memory, bytes };
    objects = made;
    pthread_mutex_unlock(&lock);
    mock_gpu.live_objects++;
    return made;
}

/* Memory goes by any range within it, and all else by its handle. */
static object *find(kind kind, const void *handle, size_t bytes)
{
    uintptr_t start = (uintptr_t)handle;
    pthread_mutex_lock(&lock);
    object *o = objects;
    while (o && (o->kind != kind || (kind == MEMORY ? start < (uintptr_t)o->memory ||
                                                          start + bytes > (uintptr_t)o->memory + o->bytes
                                                    : o != handle)))
        o = o->next;
    pthread_mutex_unlock(&lock);
    return o;
}

static bool is_here(kind kind, const void *handle, size_t bytes)
{
    const object *o = find(kind, handle, bytes);
    return o ? o->device == current() : kind == STREAM && !handle && current() >= 0;
}

static int destroy(kind kind, void *handle)
{
    RULE(handle && is_here(kind, handle, 1));
    object *o = find(kind, handle, 1), **link = &objects;
    pthread_mutex_lock(&lock);
    while (*link != o)
        link = &(*link)->next;
    *link = o->next;
    pthread_mutex_unlock(&lock);
    free(o);
    mock_gpu.live_objects--;
    return 0;
}

API(cuInit, hipInit)(unsigned flags)
{
    RULE(flags == 0);
    started = !mock_gpu.start_error;
    return mock_gpu.start_error;
}

API(cuGetErrorString, hipDrvGetErrorString)(int error, const char **text)
{
    *text = error == OUT_OF_MEMORY ? "out of memory" : NULL;
    return *text ? 0 : INVALID_VALUE;
}

#define ANSWER(place, value) \
    MAY_FAIL; \
    *(place) = (value); \
    return 0

API(cuDriverGetVersion, hipRuntimeGetVersion)(int *version)
{
    ANSWER(version, mock_gpu.version);
}

API(cuDeviceGetCount, hipGetDeviceCount)(int *count)
{
    ANSWER(count, mock_gpu.devices);
}

API(cuDeviceGet, hipDeviceGet)(int *device, int ordinal)
{
    RULE(ordinal >= 0 && ordinal < mock_gpu.devices);
    ANSWER(device, ordinal);
}

API(cuDeviceTotalMem_v2, hipDeviceTotalMem)(size_t *bytes, int device)
{
    ANSWER(bytes, (size_t)(device + 1) << 30);
}

API(cuDeviceGetName, hipDeviceGetName)(char *name, int room, int device)
{
    MAY_FAIL;
    snprintf(name, (size_t)room, "Mock %d", device);
    return 0;
}

API(cuDeviceGetAttribute, hipDeviceGetAttribute)(int *value, int attribute, int device)
{
    RULE(attribute == CORES_ATTRIBUTE || attribute == SHARED_ATTRIBUTE ||
         (!IS_HIP && (attribute == 75 || attribute == 76)));
    ANSWER(value, attribute == CORES_ATTRIBUTE    ? 50 + device
                  : attribute == SHARED_ATTRIBUTE ? mock_gpu.shared_bytes
                  : attribute == 75               ? mock_gpu.capability / 10
                                                  : mock_gpu.capability % 10);
}

API(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode)(int *mode)
{
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}

API(cuMemAlloc_v2, hipMalloc)(void **memory, size_t bytes)
{
    SPOILS_A_CAPTURE;
    RULE(bytes > 0);
    ANSWER(memory, make(MEMORY, aligned_alloc(256, (bytes + 255) / 256 * 256), bytes)->memory);
}

API(cuMemFree_v2, hipFree)(void *memory)
{
    SPOILS_A_CAPTURE;
    destroy(MEMORY, memory);
    free(memory);
    return 0;
}

API(cuPointerGetAttribute, hipPointerGetAttribute)(void *value, int attribute, void *pointer)
{
    RULE(attribute == 9);
    const object *o = find(MEMORY, pointer, 1);
    if (o)
        *(int *)value = o->device;
    return o ? 0 : INVALID_VALUE;
}

static int copy_later(void *to, const void *from, size_t bytes, void *stream)
{
    RULE(is_here(STREAM, stream, 0) && stream && !pending.stream); /* the default stream waits for others */
    ANSWER(&pending, ((__typeof__(pending)){ to, stream, from, bytes }));
}

API(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(void *to, const void *from, size_t bytes, void *stream)
{
    RULE(is_here(MEMORY, to, bytes));
    return copy_later(to, from, bytes, stream);
}

API(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(void *to, const void *from, size_t bytes, void *stream)
{
    RULE(is_here(MEMORY, from, bytes));
    return copy_later(to, from, bytes, stream);
}

API(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)(void *to, const void *from, size_t bytes, void *stream)
{
    RULE(is_here(MEMORY, to, bytes) && is_here(MEMORY, from, bytes) && is_here(STREAM, stream, 0));
    MAY_FAIL;
    memcpy(to, from, bytes);
    return 0;
}

API(cuMemsetD32Async, hipMemsetD32Async)(void *to, int value, size_t count, void *stream)
{
    RULE(is_here(MEMORY, to, 4 * count) && (uintptr_t)to % 4 == 0 && is_here(STREAM, stream, 0));
    MAY_FAIL;
    for (size_t i = 0; i < count; i++)
        ((int *)to)[i] = value;
    return 0;
}

API(cuStreamCreate, hipStreamCreateWithFlags)(void **stream, unsigned flags)
{
    RULE(flags == 1); /* any other waits for the default stream */
    ANSWER(stream, make(STREAM, NULL, 0));
}

API(cuStreamDestroy_v2, hipStreamDestroy)(void *stream)
{
    return destroy(STREAM, stream);
}

API(cuStreamSynchronize, hipStreamSynchronize)(void *stream)
{
    SPOILS_A_CAPTURE;
    RULE(is_here(STREAM, stream, 0));
    if (stream && pending.stream == stream) {
        memcpy(pending.to, pending.from, pending.bytes);
        pending.stream = NULL;
    }
    return 0;
}

API(cuEventCreate, hipEventCreateWithFlags)(void **event, unsigned flags)
{
    RULE(!(flags & 2)); /* which turns timing off */
    ANSWER(event, make(EVENT, NULL, 0));
}

API(cuEventDestroy_v2, hipEventDestroy)(void *event)
{
    return destroy(EVENT, event);
}

API(cuEventRecord, hipEventRecord)(void *event, void *stream)
{
    RULE(is_here(EVENT, event, 0) && is_here(STREAM, stream, 0));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ANSWER(&((object *)event)->milliseconds, (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6);
}

API(cuEventElapsedTime, hipEventElapsedTime)(float *milliseconds, void *start, void *stop)
{
    const object *first = find(EVENT, start, 0), *second = find(EVENT, stop, 0);
    RULE(first && second && first->milliseconds > 0 && second->milliseconds > 0);
    ANSWER(milliseconds, (float)(second->milliseconds - first->milliseconds));
}

API(cuModuleLoadDataEx, hipModuleLoadDataEx)(void **module, const void *code, unsigned count, int *options,
                                             void **values)
{
    SPOILS_A_CAPTURE;
    RULE(IS_HIP ? !memcmp(code, "\177ELF", 4) : strrchr(code, '}') && !strcmp(strrchr(code, '}'), "}\n"));
    if (mock_gpu.complaint) {
        RULE(count == 2 && options[0] == 5 && options[1] == 6);
        snprintf(values[0], (size_t)values[1], "%s", mock_gpu.complaint);
        return INVALID_IMAGE;
    }
    memcpy(mock_gpu.code, code, sizeof mock_gpu.code - 1);
    mock_gpu.modules_loaded++;
    ANSWER(module, make(MODULE, (char *)code, IS_HIP ? 0 : 48 << 10));
}

API(cuModuleUnload, hipModuleUnload)(void *module)
{
    SPOILS_A_CAPTURE;
    return destroy(MODULE, module);
}

/* A function's handle is its module's. */
API(cuModuleGetFunction, hipModuleGetFunction)(void **function, void *module, const char *name)
{
    RULE(is_here(MODULE, module, 0));
    if (!IS_HIP && !strstr(((object *)module)->memory, name))
        return NOT_FOUND;
    ANSWER(function, module);
}

API(cuFuncGetAttribute, hipFuncGetAttribute)(int *value, int attribute, void *function)
{
    RULE(is_here(MODULE, function, 0) && (attribute == 3 || attribute == 4));
    ANSWER(value, attribute == 4 ? 37 : 12);
}

API(cuLaunchKernel, hipModuleLaunchKernel)(void *function, unsigned x, unsigned y, unsigned z, unsigned lanes,
                                           unsigned rows, unsigned planes, unsigned shared_bytes,
                                           void *stream, void **list, void **extra)
{
    RULE(is_here(MODULE, function, 0) && is_here(STREAM, stream, 0));
    const object *module = function;
    RULE(!IS_HIP || module->memory[0] == '\177'); /* the code must still be there */
    RULE(x && y && z && x <= INT32_MAX && y <= 65535 && z <= 65535 && lanes * rows * planes <= 1024);
    RULE(!IS_HIP || (uint64_t)x * lanes <= UINT32_MAX);
    RULE(shared_bytes <= module->bytes);
    RULE(IS_HIP ? !list && (uintptr_t)extra[0] == 1 && (uintptr_t)extra[2] == 2 && (uintptr_t)extra[4] == 3 &&
                      *(size_t *)extra[3] >= 16
                : list && !extra);
    MAY_FAIL;
    mock_launch *launch = &mock_gpu.launches[mock_gpu.launch_count++ % 8];
    *launch = (mock_launch){ { x, y, z }, lanes, shared_bytes, .stream = stream };
    memcpy(launch->first_block, IS_HIP ? extra[1] : list[0], sizeof launch->first_block);
    return 0;
}

#ifdef MOCK_HIP

EXPORTED int hipGetDevice(int *device)
{
    *device = current();
    return 0;
}

EXPORTED int hipSetDevice(int device)
{
    RULE(device >= 0 && device < mock_gpu.devices);
    enter(device);
    return 0;
}

EXPORTED int hipGetDevicePropertiesR0600(void *properties, int device)
{
    RULE(device < mock_gpu.devices);
    MAY_FAIL;
    snprintf((char *)memset(properties, 'g', 1472) + 1160, 256, "%s", mock_gpu.architecture);
    return 0;
}

#else

static _Atomic int holds[2]; /* a context's handle is the place of its count */

EXPORTED int cuLaunchKernelEx(const void *how, void *function, void **list, void **extra)
{
    enum { PROGRAMMATIC_STREAM_SERIALIZATION = 6, VALUE_WORD = 2 };
    const struct {
        unsigned x, y, z, lanes, rows, planes, shared_bytes;
        void *stream;
        const int *attribute;
        unsigned attribute_count;
    } *c = how;
    RULE(c->attribute_count == 1 && c->attribute[0] == PROGRAMMATIC_STREAM_SERIALIZATION);
    int result = cuLaunchKernel(function, c->x, c->y, c->z, c->lanes, c->rows, c->planes, c->shared_bytes,
                                c->stream, list, extra);
    if (!result)
        mock_gpu.launches[(mock_gpu.launch_count - 1) % 8].early = c->attribute[VALUE_WORD];
    return result;
}

EXPORTED int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ANSWER(context, (holds[device]++, mock_gpu.live_objects++, (void *)&holds[device]));
}

EXPORTED int cuDevicePrimaryCtxRelease_v2(int device)
{
    RULE(holds[device]-- > 0);
    mock_gpu.live_objects--;
    return 0;
}

EXPORTED int cuCtxPushCurrent_v2(void *context)
{
    RULE(*(_Atomic int *)context > 0 && depth < 7);
    devices[++depth] = (int)((_Atomic int *)context - holds);
    return 0;
}

EXPORTED int cuCtxPopCurrent_v2(void **context)
{
    RULE(depth > 0);
    *context = (void *)&holds[devices[depth--]];
    return 0;
}

EXPORTED int cuTensorMapEncodeTiled(void *map, int type, unsigned rank, void *address,
                                    const uint64_t *extents, const uint64_t *strides, const unsigned *box,
                                    const unsigned *steps, int interleave, int swizzle, int promotion,
                                    int fill)
{
    RULE(current() >= 0 && (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && rank >= 1 &&
         rank <= 5);
    RULE(type >= 0 && type <= 1 && !interleave && promotion <= 3 && !fill && swizzle >= 1 && swizzle <= 3);
    RULE((box[0] << type) % 16 == 0 && box[0] << type <= 16U << swizzle);
    for (unsigned i = 0; i < rank; i++) {
        RULE(extents[i] && extents[i] <= 1ULL << 32 && box[i] && box[i] <= 256 && steps[i] == 1);
        RULE(!i || (strides[i - 1] % 16 == 0 && strides[i - 1] < 1ULL << 40 &&
                    strides[i - 1] >= extents[i - 1] * (i > 1 ? strides[i - 2] : 1U << type)));
    }
    MAY_FAIL;
    mock_tensor_map *made = &mock_gpu.maps[mock_gpu.map_count++ % 4];
    *made = (mock_tensor_map){ address, type, swizzle, rank };
    memcpy(made->box, box, rank * sizeof *box);
    memcpy(made->extents, extents, rank * sizeof *extents);
    memcpy(made->strides, strides, (rank - 1) * sizeof *strides);
    return 0;
}

EXPORTED int cuFuncSetAttribute(void *function, int attribute, int value)
{
    RULE(is_here(MODULE, function, 0) && attribute == 8 && value <= mock_gpu.shared_bytes);
    ANSWER(&((object *)function)->bytes, (size_t)value);
}

#endif
