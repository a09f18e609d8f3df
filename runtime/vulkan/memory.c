/* Vulkan memory. A caller's buffer is one device-local allocation, which the host reaches in chunks through a
   staging buffer and a stream that the device keeps for that. */
#include "runtime/vulkan/vulkan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STAGING_BYTES = 8 << 20,
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    NEEDS_A_FEATURE = VK_MEMORY_PROPERTY_PROTECTED_BIT | VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD,
};

/* Vulkan lists memory types so that the first with the wanted properties is the best. */
int kiln_vk_find_memory_type(const VkPhysicalDeviceMemoryProperties *memory, VkMemoryRequirements needs,
                             VkMemoryPropertyFlags wanted)
{
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if ((needs.memoryTypeBits >> i & 1) &&
            (memory->memoryTypes[i].propertyFlags & (wanted | NEEDS_A_FEATURE)) == wanted &&
            memory->memoryHeaps[memory->memoryTypes[i].heapIndex].size >= needs.size)
            return (int)i;
    return -1;
}

static VkResult back_with_memory(vk_device *d, vk_memory_kind kind, vk_buffer *buffer)
{
    static const VkMemoryPropertyFlags choices[][2] = {
        [MEMORY_DEVICE] = { LOCAL, 0 },
        [MEMORY_DEVICE_MAPPED] = { LOCAL | MAPPABLE, LOCAL | MAPPABLE },
        [MEMORY_HOST] = { MAPPABLE | CACHED, MAPPABLE },
    };
    VkMemoryRequirements needs;
    d->vk.GetBufferMemoryRequirements(d->handle, buffer->handle, &needs);
    int type = kiln_vk_find_memory_type(&d->physical.memory, needs, choices[kind][0]);
    if (type < 0)
        type = kiln_vk_find_memory_type(&d->physical.memory, needs, choices[kind][1]);
    if (type < 0)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;

    VkMemoryAllocateFlagsInfo flags = { VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT };
    VkMemoryAllocateInfo info = { VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  takes_descriptors(&d->base.profile) ? NULL : &flags, needs.size,
                                  (uint32_t)type };
    VkDeviceMemory memory;
    VkResult result =
        atomic_fetch_add(&d->allocations, 1) < d->physical.properties.limits.maxMemoryAllocationCount
            ? d->vk.AllocateMemory(d->handle, &info, NULL, &memory)
            : VK_ERROR_TOO_MANY_OBJECTS;
    if (result) {
        atomic_fetch_sub(&d->allocations, 1);
        return result;
    }
    buffer->memory = memory;
    return d->vk.BindBufferMemory(d->handle, buffer->handle, memory, 0);
}

/* One that is made up is aligned already, so the buffer's origin is 0. */
uint64_t kiln_vk_address_of(vk_device *d, VkBuffer handle, uint64_t bytes)
{
    VkBufferDeviceAddressInfo which = { VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = handle };
    if (!takes_descriptors(&d->base.profile))
        return d->vk.GetBufferDeviceAddress(d->handle, &which);
    return BUFFER_ALIGNMENT +
           atomic_fetch_add(&d->addresses_used, (bytes / BUFFER_ALIGNMENT + 1) * BUFFER_ALIGNMENT);
}

VkBufferUsageFlags kiln_vulkan_buffer_usage(const kiln_device *device)
{
    if (!device || device->driver != &kiln_vulkan_driver)
        return 0;
    return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
           VK_BUFFER_USAGE_TRANSFER_DST_BIT |
           (takes_descriptors(&device->profile) ? VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
                                                : VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
}

kiln_status kiln_vk_allocate(vk_device *d, uint64_t bytes, vk_memory_kind kind, vk_buffer *buffer,
                             kiln_error *error)
{
    VkBufferCreateInfo info = { VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes + BUFFER_ALIGNMENT,
                                .usage =
                                    kiln_vulkan_buffer_usage(&d->base) | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT };
    *buffer = (vk_buffer){ { &d->base, bytes } };
    VkBuffer handle;
    void *mapped = NULL;
    VkResult result = d->vk.CreateBuffer(d->handle, &info, NULL, &handle);
    if (!result) {
        buffer->handle = handle;
        result = back_with_memory(d, kind, buffer);
    }
    if (!result && kind != MEMORY_DEVICE)
        result = d->vk.MapMemory(d->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (result) {
        kiln_vk_release(d, buffer);
        char action[64];
        snprintf(action, sizeof action, "make a buffer of %" PRIu64 " bytes", bytes);
        return kiln_vk_check(result, action, error);
    }

    uint64_t address = kiln_vk_address_of(d, handle, bytes);
    buffer->origin = -address % BUFFER_ALIGNMENT;
    buffer->base.address = address + buffer->origin;
    buffer->mapped = mapped ? (unsigned char *)mapped + buffer->origin : NULL;
    return KILN_OK;
}

void kiln_vk_release(vk_device *d, vk_buffer *buffer)
{
    d->vk.DestroyBuffer(d->handle, buffer->handle, NULL);
    if (buffer->memory) {
        d->vk.FreeMemory(d->handle, buffer->memory, NULL);
        atomic_fetch_sub(&d->allocations, 1);
    }
    *buffer = (vk_buffer){ 0 };
}

kiln_status kiln_vk_buffer_create(kiln_device *device, uint64_t bytes, kiln_buffer **buffer,
                                  kiln_error *error)
{
    vk_buffer *made = malloc(sizeof *made);
    if (!made)
        return kiln_vk_check(VK_ERROR_OUT_OF_HOST_MEMORY, "make a buffer", error);
    kiln_status status = kiln_vk_allocate((vk_device *)device, bytes, MEMORY_DEVICE, made, error);
    if (status)
        free(made);
    else
        *buffer = &made->base;
    return status;
}

void kiln_vk_buffer_destroy(kiln_buffer *buffer)
{
    if (!((vk_buffer *)buffer)->wrapped)
        kiln_vk_release((vk_device *)buffer->device, (vk_buffer *)buffer);
    free(buffer);
}

/* Copies `source` to the device, or the device to `target`: one of the two is NULL. */
static kiln_status transfer(kiln_binding at, const char *source, char *target, uint64_t bytes,
                            kiln_error *error)
{
    vk_device *d = (vk_device *)at.buffer->device;
    kiln_binding staging = { &d->staging.base, 0 };
    kiln_status status = KILN_OK;
    pthread_mutex_lock(&d->transfer_lock);
    if (!d->transfers)
        status = kiln_vk_stream_create(&d->base, &d->transfers, error);
    if (!status && !d->staging.mapped)
        status = kiln_vk_allocate(d, STAGING_BYTES, MEMORY_HOST, &d->staging, error);

    for (uint64_t done = 0; !status && done < bytes; done += STAGING_BYTES) {
        uint64_t chunk = smaller(bytes - done, STAGING_BYTES);
        kiln_binding part = { at.buffer, at.offset + done };
        if (source)
            memcpy(d->staging.mapped, source + done, chunk);
        status = kiln_vk_copy(d->transfers, source ? part : staging, source ? staging : part, chunk, error);
        if (!status)
            status = kiln_vk_sync(d->transfers, error);
        if (!status && target)
            memcpy(target + done, d->staging.mapped, chunk);
    }
    if (status) { /* a stream that has failed stays so */
        kiln_stream_destroy(d->transfers);
        d->transfers = NULL;
    }
    pthread_mutex_unlock(&d->transfer_lock);
    return status;
}

kiln_status kiln_vk_write(kiln_binding to, const void *data, uint64_t bytes, kiln_error *error)
{
    unsigned char *mapped = ((vk_buffer *)to.buffer)->mapped;
    if (!mapped)
        return transfer(to, data, NULL, bytes, error);
    memcpy(mapped + to.offset, data, bytes);
    return KILN_OK;
}

kiln_status kiln_vk_read(kiln_binding from, void *data, uint64_t bytes, kiln_error *error)
{
    return transfer(from, NULL, data, bytes, error);
}

void kiln_vk_release_staging(vk_device *d)
{
    if (d->transfers)
        kiln_vk_stream_destroy(d->transfers);
    kiln_vk_release(d, &d->staging);
}
