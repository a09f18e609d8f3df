/* What a test can set and see in the mock of CUDA's or HIP's library: its symbol `mock_gpu`. */
#ifndef TESTS_MOCK_GPU_H
#define TESTS_MOCK_GPU_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned blocks[3], lanes, shared_bytes;
    uint32_t first_block[3];
    void *stream;
    bool early; /* it may start before the last has ended */
} mock_launch;

typedef struct {
    void *address;
    int type, swizzle;
    unsigned rank, box[5];
    uint64_t extents[5], strides[4];
} mock_tensor_map;

typedef struct {
    int devices, start_error, version, capability, shared_bytes;
    const char *architecture; /* HIP's */
    const char *complaint;    /* with which CUDA refuses all PTX */
    bool capturing;           /* some stream is, in the global mode */
    int calls_before_failure; /* negative for none; calls that release something never fail */

    _Atomic int live_objects; /* memory, streams, events, modules, and holds on a context */
    int modules_loaded, launch_count;
    mock_launch launches[8];
    int map_count;
    mock_tensor_map maps[4];
    char code[256];       /* the start of the last module's */
    int (*current)(void); /* the calling thread's device, or -1 */
    void (*enter)(int device);
} mock_gpu_state;

#endif
