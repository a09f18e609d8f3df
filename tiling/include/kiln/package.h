/* The package ABI: what a package hands to the runtime, and what a launch hands to a kernel.
   Generated code includes this file; programs and operators have no need to. */
#ifndef KILN_PACKAGE_H
#define KILN_PACKAGE_H

#include <kiln/tiling.h>

#define KILN_PACKAGE_SECTION ".kiln"            /* holds the manifest and the binaries */
#define KILN_PACKAGE_SYMBOL "kiln_package_main" /* a shared object's kiln_package_entry */

/* A launch's arguments. After the pointers comes the address of the whole tiling data if the build asks for
   it, and then as many of its first bytes as the build takes inline. */
typedef struct kiln_kernel_args {
    uint32_t first_block[3]; /* added to the hardware's block index, so that a large grid can run in parts */
    uint32_t present;        /* bit i is set when pointers[i] stands for a tensor that the caller passed */
    uint64_t pointers[];
} kiln_kernel_args;

/* With the isa "vulkan", a build that asks for that address also gets the start of the tiling data as a
   uniform buffer, at binding 0 of descriptor set 0. A GPU reads that without a lane's registers or waits. */
#define KILN_UNIFORM_TILING_BYTES 16384

/* The isa "vulkan1.1" has no addresses. Slot number i of a build is binding i of descriptor set 0: an array
   of as many storage buffers as the slot has pointers, or a uniform texel buffer of unsigned 32-bit
   components. The tiling data, if the build asks for it, is the binding after those. In place of each address
   stands the offset in bytes from the start of the descriptor, which is aligned to at least 16 bytes. */

/* The isa "opencl" has none either. In place of each address stands the offset in bytes from the start of a
   buffer. A kernel takes its kiln_kernel_args as a 64-bit integer per 8 bytes, and then those buffers. */

/* Vulkan's specialisation constants, each 32 bits. */
enum {
    KILN_SPEC_SUBGROUP_SIZE = 0, /* the pinned width of full subgroups, or 1 to use no subgroup operation */
    /* The address of a kiln_loop_probe, or 0. Some drivers cut long loops short in silence; with a probe, a
       kernel finds out at its end and says so. */
    KILN_SPEC_LOOP_PROBE_LOW = 1,
    KILN_SPEC_LOOP_PROBE_HIGH = 2,
};

typedef struct kiln_loop_probe {
    uint32_t turns;     /* the host writes 2 */
    uint32_t cut_short; /* a kernel writes 1 */
} kiln_loop_probe;

/* The status heads the workspace of an operator that has data-dependent extents or data errors, and is zeroed
   before the first launch. An extent's entry is its value. An error's entry holds, in its low 32 bits, the
   complement of the lowest position, which saturates at KILN_LAST_ERROR_POSITION; 0 means no error. */
#define KILN_STATUS_ENTRIES 8
#define KILN_LAST_ERROR_POSITION 0xfffffffeU

enum {
    KILN_RUN_REVERSED = 1,
    KILN_RUN_STREAMING = 2, /* the tensors are too large for the caches to be of use */
};

/* A kernel in host code. One call runs the block `first_block`. */
typedef void kiln_native_kernel(const kiln_kernel_args *args, uint32_t flags);

/* The code of a CPU's build starts with this function. It imports nothing, and runs from any address that is
   a multiple of 4096. One call runs the blocks from `first` to before `end` along x, and ignores first_block.
 */
typedef void kiln_cpu_kernel(const kiln_kernel_args *args, uint32_t first, uint32_t end, uint32_t y,
                             uint32_t z, uint32_t flags);

/* An operator's host code, for one binding of its type parameters. Both functions return NULL or a reason. */
typedef struct kiln_host_code {
    uint32_t size;
    uint32_t native_count;
    const char *(*prepare)(kiln_tiler *p, void *arguments, void *tiling);
    const char *(*tile)(kiln_tiler *p, const void *arguments, void *tiling, uint32_t variant,
                        uint32_t knob_set);
    kiln_native_kernel *const *natives;
} kiln_host_code;

typedef struct kiln_package_entry {
    uint32_t size;
    uint32_t host_count;
    const kiln_host_code *const *hosts;
    const unsigned char *manifest;
    uint64_t manifest_bytes;
} kiln_package_entry;

#endif
