/* What the files of the Vulkan driver share.

   loader.c       opens the Vulkan loader, and words its results
   physical.c     lists the devices
   profile.c      turns one into a profile
   features.c     what a device is opened with
   device.c       opens and closes a device; the driver's table
   host.c         wraps the host's device and buffers
   memory.c       buffers, and copies to and from the host
   constants.c    plans' tiling data
   kernel.c       pipelines, and the commands of a launch
   descriptors.c  descriptor sets
   stream.c       command buffers, the queue, timers

   A kernel of the isa "vulkan" reaches memory through device addresses in its push constants. One of the isa
   "vulkan1.1" takes descriptors, and then the driver uses nothing of Vulkan 1.2. */
#ifndef KILN_VULKAN_DRIVER_H
#define KILN_VULKAN_DRIVER_H

#include "runtime/driver.h"
#include "runtime/error.h"
#include "tiling/profiles.h"
#include "tiling/schedule.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <kiln/vulkan.h>

/* clang-format off */
#define VK_INSTANCE_FUNCTIONS(F) \
    F(DestroyInstance) F(EnumeratePhysicalDevices) F(EnumerateDeviceExtensionProperties) \
    F(GetPhysicalDeviceProperties) F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceFeatures2) \
    F(GetPhysicalDeviceMemoryProperties) F(GetPhysicalDeviceQueueFamilyProperties) \
    F(CreateDevice) F(GetDeviceProcAddr)

#define VK_DEVICE_FUNCTIONS(F) \
    F(DestroyDevice) F(GetDeviceQueue) F(QueueSubmit) \
    F(CreateBuffer) F(DestroyBuffer) F(GetBufferMemoryRequirements) F(CreateBufferView) F(DestroyBufferView) \
    F(AllocateMemory) F(FreeMemory) F(BindBufferMemory) F(MapMemory) \
    F(CreateShaderModule) F(DestroyShaderModule) F(CreatePipelineLayout) F(DestroyPipelineLayout) \
    F(CreateComputePipelines) F(DestroyPipeline) \
    F(CreateDescriptorSetLayout) F(DestroyDescriptorSetLayout) F(CreateDescriptorPool) \
    F(DestroyDescriptorPool) F(ResetDescriptorPool) F(AllocateDescriptorSets) F(UpdateDescriptorSets) \
    F(CreateCommandPool) F(DestroyCommandPool) F(AllocateCommandBuffers) F(ResetCommandBuffer) \
    F(BeginCommandBuffer) F(EndCommandBuffer) \
    F(CreateFence) F(DestroyFence) F(ResetFences) F(GetFenceStatus) F(WaitForFences) \
    F(CreateQueryPool) F(DestroyQueryPool) F(GetQueryPoolResults) \
    F(CmdPipelineBarrier) F(CmdBindPipeline) F(CmdPushConstants) F(CmdDispatch) F(CmdFillBuffer) \
    F(CmdCopyBuffer) F(CmdResetQueryPool) F(CmdWriteTimestamp) F(CmdBindDescriptorSets)
/* clang-format on */

/* An instance, and the functions of one device made from it. */
typedef struct {
    void *library;
    VkInstance instance;
    uint32_t version; /* the latest that may be used through it */
#define DECLARE(name) PFN_vk##name name;
    VK_INSTANCE_FUNCTIONS(DECLARE)
    VK_DEVICE_FUNCTIONS(DECLARE)
    DECLARE(GetBufferDeviceAddress) /* NULL where kernels take descriptors */
#undef DECLARE
    /* vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, or NULL */
    VkResult (*GetMatrixShapes)(VkPhysicalDevice device, uint32_t *count, void *shapes);
} vk_api;

/* Debian 12's headers predate VK_KHR_cooperative_matrix and VK_KHR_shader_bfloat16. */
#define MATRIX_EXTENSION "VK_KHR_cooperative_matrix"
#define BF16_EXTENSION "VK_KHR_shader_bfloat16"
#define STRUCTURE_MATRIX_FEATURES ((VkStructureType)1000506000)
#define STRUCTURE_BF16_FEATURES ((VkStructureType)1000141000)

typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 cooperative, robust;
} vk_matrix_features;

typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 type, dot_product, matrices;
} vk_bf16_features;

/* All that Kiln asks of a physical device. The structs' pNext mean nothing here. */
typedef struct {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceSubgroupSizeControlProperties subgroups;
    VkPhysicalDeviceMemoryProperties memory;
    VkPhysicalDeviceFeatures features;
    VkPhysicalDeviceVulkan11Features features11;
    VkPhysicalDeviceVulkan12Features features12;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_features;
    vk_matrix_features matrices;
    vk_bf16_features bf16;
    uint64_t matrix_shapes; /* the KILN_FEATURE_MATRIX* whose shapes it lists */
    bool has_8bit_storage;  /* as an extension */
    uint64_t max_allocation_bytes;
    uint32_t cores;        /* 0 where Vulkan does not tell */
    uint32_t queue_family; /* VK_QUEUE_FAMILY_IGNORED if none can compute */
    uint32_t timestamp_bits;
} vk_physical;

enum {
    BUFFER_ALIGNMENT = 256,
    MAX_ARGUMENT_BYTES = 256,
    MAX_DESCRIPTORS = MANIFEST_MOST_POINTERS + 1, /* and the tiling data */
    KERNEL_BUCKETS = 251,
};

typedef struct {
    kiln_buffer base;
    VkBuffer handle;
    VkDeviceMemory memory;
    uint64_t origin;       /* where byte 0 lies in `handle`: Vulkan aligns less than Kiln promises */
    unsigned char *mapped; /* byte 0, if the host can reach it */
    bool wrapped;          /* the handle is the host's, and has no room to spare */
} vk_buffer;

typedef struct vk_slab vk_slab;

typedef struct {
    kiln_device base;
    vk_api vk;
    vk_physical physical;
    VkDevice handle;
    bool wrapped; /* the instance and the device are the host's */
    atomic_bool lost;
    atomic_uint allocations;
    _Atomic uint64_t addresses_used; /* with descriptors, buffers get made-up ones, to tell overlaps by */
    vk_buffer placeholder;           /* and this stands for absent tensors */

    pthread_mutex_t queue_lock;
    VkQueue queue;
    void (*lock_queue)(void *context, bool lock); /* the host's, or NULL */
    void *lock_context;

    pthread_mutex_t transfer_lock; /* held through a whole copy to or from the host */
    kiln_stream *transfers;
    vk_buffer staging;

    pthread_mutex_t constants_lock;
    vk_slab *slabs;
    VkDescriptorSetLayout constants_layout;

    pthread_mutex_t kernel_lock; /* also guards these two */
    driver_kernel *kernels[KERNEL_BUCKETS];
    vk_buffer loop_probe; /* only under a workaround rule against long loops */
    uint64_t loops_cut;
} vk_device;

/* loader.c */
kiln_status kiln_vk_open_api(vk_api *vk, uint32_t latest_version, kiln_error *error);
kiln_status kiln_vk_load_instance_functions(vk_api *vk, PFN_vkGetInstanceProcAddr find, VkInstance owner,
                                            kiln_error *error);
kiln_status kiln_vk_load_device_functions(vk_api *vk, VkDevice owner, bool addresses, kiln_error *error);
void kiln_vk_close_api(vk_api *vk);
/* The status for a result. A failure leaves the message "Vulkan cannot <action>: <why>". */
kiln_status kiln_vk_check(VkResult result, const char *action, kiln_error *error);

/* physical.c */
/* Gives the usable devices, best first, for the caller to free; KILN_NOT_FOUND if there is none. */
kiln_status kiln_vk_list_devices(const vk_api *vk, vk_physical **list, size_t *count, kiln_error *error);
/* With VK_QUEUE_FAMILY_IGNORED, takes the first family that computes. */
kiln_status kiln_vk_query_device(const vk_api *vk, VkPhysicalDevice handle, uint32_t queue_family,
                                 vk_physical *p, kiln_error *error);

/* profile.c */
/* Sets the device's profile, description and `software`. `imposed` may be NULL. */
kiln_status kiln_vk_describe(const vk_physical *physical, const kiln_profile *imposed, kiln_device *device,
                             kiln_error *error);

/* features.c */
kiln_status kiln_vk_enable_features(const vk_physical *p, const kiln_profile *profile,
                                    VkDeviceCreateInfo *info, kiln_vulkan_additions **additions,
                                    kiln_error *error);
void kiln_vk_keep_enabled_features(vk_physical *p, const VkDeviceCreateInfo *info);

/* device.c */
vk_device *kiln_vk_new_device(void); /* NULL if memory runs out */

/* memory.c */
typedef enum { MEMORY_DEVICE, MEMORY_DEVICE_MAPPED, MEMORY_HOST } vk_memory_kind;
/* -1 if there is none. */
int kiln_vk_find_memory_type(const VkPhysicalDeviceMemoryProperties *memory, VkMemoryRequirements needs,
                             VkMemoryPropertyFlags wanted);
kiln_status kiln_vk_allocate(vk_device *d, uint64_t bytes, vk_memory_kind kind, vk_buffer *buffer,
                             kiln_error *error);
uint64_t kiln_vk_address_of(vk_device *d, VkBuffer handle, uint64_t bytes);
void kiln_vk_release(vk_device *d, vk_buffer *buffer);
void kiln_vk_release_staging(vk_device *d);
kiln_status kiln_vk_buffer_create(kiln_device *device, uint64_t bytes, kiln_buffer **buffer,
                                  kiln_error *error);
void kiln_vk_buffer_destroy(kiln_buffer *buffer);
kiln_status kiln_vk_write(kiln_binding to, const void *data, uint64_t bytes, kiln_error *error);
kiln_status kiln_vk_read(kiln_binding from, void *data, uint64_t bytes, kiln_error *error);

/* constants.c */
kiln_status kiln_vk_prepare_constants(vk_device *d, kiln_error *error);
void kiln_vk_release_constants(vk_device *d);
kiln_status kiln_vk_constants_create(kiln_device *device, const void *data, uint64_t bytes,
                                     driver_constants *constants, kiln_error *error);
void kiln_vk_constants_destroy(driver_constants constants);
void kiln_vk_bind_constants(const vk_device *d, VkCommandBuffer commands, VkPipelineLayout layout,
                            kiln_binding constants);

/* descriptors.c */
typedef struct {
    uint16_t binding;
    uint8_t element, texel_bytes;
} vk_descriptor;
typedef struct {
    uint32_t count;
    vk_descriptor at[MAX_DESCRIPTORS]; /* in the order of a launch's bindings, and then zeros */
} vk_descriptors;
typedef struct vk_pool vk_pool;
vk_descriptors kiln_vk_descriptors_of(const manifest_build *build);
kiln_status kiln_vk_check_descriptors(const vk_physical *p, const vk_descriptors *list, kiln_error *error);
VkResult kiln_vk_create_set_layout(const vk_device *d, const vk_descriptors *list,
                                   VkDescriptorSetLayout *layout);
/* Makes the first pool, where kernels take descriptors. */
VkResult kiln_vk_reserve_pool(const vk_device *d, vk_pool **pools);
/* Takes a set from the pools, which may grow, and says how far into its descriptor each binding lies. */
VkResult kiln_vk_make_set(const vk_device *d, vk_pool **pools, VkDescriptorSetLayout layout,
                          const vk_descriptors *list, const kiln_binding *bindings, uint64_t *remainders,
                          VkDescriptorSet *set);
void kiln_vk_empty_pools(const vk_device *d, vk_pool *pools);
void kiln_vk_destroy_pools(const vk_device *d, vk_pool *pools);

/* kernel.c */
typedef struct {
    uint32_t size; /* for KILN_SPEC_SUBGROUP_SIZE */
    bool required; /* the pipeline must ask for it */
} vk_subgroups;
vk_subgroups kiln_vk_choose_subgroups(const vk_physical *p, uint32_t lanes);

/* matrices.c */
VkResult kiln_vk_query_matrices(const vk_api *vk, vk_physical *p);
uint64_t kiln_vk_matrix_features(const vk_physical *p);
kiln_status kiln_vk_prepare_kernels(vk_device *d, kiln_error *error);
void kiln_vk_release_kernels(vk_device *d);
kiln_status kiln_vk_kernel_load(kiln_device *device, const manifest_build *build, kiln_native_kernel *native,
                                driver_kernel **kernel, kiln_error *error);
VkResult kiln_vk_record_launch(const vk_device *d, VkCommandBuffer commands, vk_pool **pools,
                               const driver_launch *launch);
/* A count that grows whenever a kernel has found one of its loops cut short. */
uint64_t kiln_vk_loops_cut(vk_device *d);

/* stream.c */
kiln_status kiln_vk_stream_create(kiln_device *device, kiln_stream **stream, kiln_error *error);
kiln_status kiln_vk_stream_wrap(kiln_device *device, void *native, kiln_stream **stream, kiln_error *error);
void kiln_vk_stream_destroy(kiln_stream *stream);
kiln_status kiln_vk_flush(kiln_stream *stream, kiln_error *error);
kiln_status kiln_vk_sync(kiln_stream *stream, kiln_error *error);
kiln_status kiln_vk_check_results(kiln_device *device, kiln_error *error);
kiln_status kiln_vk_launch(kiln_stream *stream, const driver_launch *launch, kiln_error *error);
kiln_status kiln_vk_clear(kiln_stream *stream, kiln_binding to, uint64_t bytes, kiln_error *error);
kiln_status kiln_vk_copy(kiln_stream *stream, kiln_binding to, kiln_binding from, uint64_t bytes,
                         kiln_error *error);
kiln_status kiln_vk_timer_create(kiln_device *device, kiln_timer **timer, kiln_error *error);
void kiln_vk_timer_destroy(kiln_timer *timer);
kiln_status kiln_vk_timer_mark(kiln_timer *timer, kiln_stream *stream, bool stop, kiln_error *error);
kiln_status kiln_vk_timer_read(kiln_timer *timer, double *seconds, kiln_error *error);

static inline bool takes_descriptors(const kiln_profile *profile)
{
    return strcmp(profile->isa, VULKAN_1_1_ISA) == 0;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
