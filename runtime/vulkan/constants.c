/* Plans' constants are small and many, so they share slabs of equal slots, mapped where the device allows:
   making a plan then submits nothing. A slab has one descriptor set for the uniform buffer of the isa
   "vulkan", and a launch picks its slot by a dynamic offset. */
#include "runtime/vulkan/vulkan.h"

#include <stdlib.h>

enum { SLAB_BYTES = 256 << 10 /* the most, unless one slot is larger */, SLAB_SLOTS = 64 };

struct vk_slab {
    vk_buffer buffer;
    uint64_t slot_bytes;
    uint64_t vacant; /* a bit per slot */
    VkDescriptorPool pool;
    VkDescriptorSet set;
    vk_slab *next;
};

kiln_status kiln_vk_prepare_constants(vk_device *d, kiln_error *error)
{
    VkDescriptorSetLayoutBinding binding = { 0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                             VK_SHADER_STAGE_COMPUTE_BIT };
    VkDescriptorSetLayoutCreateInfo info = { VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                             .bindingCount = 1, .pBindings = &binding };
    VkDescriptorSetLayout layout;
    VkResult result = d->vk.CreateDescriptorSetLayout(d->handle, &info, NULL, &layout);
    if (!result)
        d->constants_layout = layout;
    return kiln_vk_check(result, "open the device", error);
}

static VkResult describe_slab(const vk_device *d, vk_slab *slab)
{
    const VkDescriptorPoolSize size = { VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1 };
    VkDescriptorPoolCreateInfo one_set = { VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                           .poolSizeCount = 1, .pPoolSizes = &size };
    VkDescriptorPool pool;
    VkResult result = d->vk.CreateDescriptorPool(d->handle, &one_set, NULL, &pool);
    if (result)
        return result;
    slab->pool = pool;
    VkDescriptorSetAllocateInfo info = { VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool, .descriptorSetCount = 1,
                                         .pSetLayouts = &d->constants_layout };
    if ((result = d->vk.AllocateDescriptorSets(d->handle, &info, &slab->set)))
        return result;
    VkDescriptorBufferInfo slot = { slab->buffer.handle, slab->buffer.origin,
                                    smaller(slab->slot_bytes, KILN_UNIFORM_TILING_BYTES) };
    VkWriteDescriptorSet write = { VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = slab->set,
                                   .descriptorCount = 1, .descriptorType = size.type, .pBufferInfo = &slot };
    d->vk.UpdateDescriptorSets(d->handle, 1, &write, 0, NULL);
    return VK_SUCCESS;
}

static void destroy_slab(vk_device *d, vk_slab *slab)
{
    d->vk.DestroyDescriptorPool(d->handle, slab->pool, NULL);
    kiln_vk_release(d, &slab->buffer);
    free(slab);
}

static vk_slab *add_slab(vk_device *d, uint64_t slot_bytes, kiln_status *status, kiln_error *error)
{
    vk_slab *slab = calloc(1, sizeof *slab);
    if (!slab) {
        *status = kiln_vk_check(VK_ERROR_OUT_OF_HOST_MEMORY, "store a plan's constants", error);
        return NULL;
    }
    uint64_t slots = slot_bytes > SLAB_BYTES ? 1 : smaller(SLAB_BYTES / slot_bytes, SLAB_SLOTS);
    /* Device memory that the host can map is scarce on many cards, and missing on some. */
    if (kiln_vk_allocate(d, slots * slot_bytes, MEMORY_DEVICE_MAPPED, &slab->buffer, NULL) &&
        (*status = kiln_vk_allocate(d, slots * slot_bytes, MEMORY_DEVICE, &slab->buffer, error))) {
        free(slab);
        return NULL;
    }
    slab->slot_bytes = slot_bytes;
    if (!takes_descriptors(&d->base.profile) &&
        (*status = kiln_vk_check(describe_slab(d, slab), "store a plan's constants", error))) {
        destroy_slab(d, slab);
        return NULL;
    }
    slab->vacant = UINT64_MAX >> (64 - slots);
    slab->next = d->slabs;
    return d->slabs = slab;
}

kiln_status kiln_vk_constants_create(kiln_device *device, const void *data, uint64_t bytes,
                                     driver_constants *constants, kiln_error *error)
{
    vk_device *d = (vk_device *)device;
    uint64_t slot_bytes = BUFFER_ALIGNMENT;
    while (slot_bytes < bytes)
        slot_bytes *= 2;

    *constants = (driver_constants){ 0 };
    kiln_status status = KILN_OK;
    pthread_mutex_lock(&d->constants_lock);
    vk_slab *slab = d->slabs;
    while (slab && (slab->slot_bytes != slot_bytes || !slab->vacant))
        slab = slab->next;
    if (slab || (slab = add_slab(d, slot_bytes, &status, error))) {
        *constants =
            (driver_constants){ &slab->buffer.base, __builtin_ctzll(slab->vacant) * slot_bytes, bytes };
        slab->vacant &= slab->vacant - 1;
    }
    pthread_mutex_unlock(&d->constants_lock);

    if (slab && bytes)
        status = kiln_vk_write((kiln_binding){ constants->buffer, constants->offset }, data, bytes, error);
    if (status) {
        kiln_vk_constants_destroy(*constants);
        *constants = (driver_constants){ 0 };
    }
    return status;
}

void kiln_vk_constants_destroy(driver_constants constants)
{
    if (!constants.buffer)
        return;
    vk_device *d = (vk_device *)constants.buffer->device;
    vk_slab *slab = (vk_slab *)constants.buffer;
    pthread_mutex_lock(&d->constants_lock);
    slab->vacant |= UINT64_C(1) << constants.offset / slab->slot_bytes;
    pthread_mutex_unlock(&d->constants_lock);
}

void kiln_vk_bind_constants(const vk_device *d, VkCommandBuffer commands, VkPipelineLayout layout,
                            kiln_binding constants)
{
    const vk_slab *slab = (vk_slab *)constants.buffer;
    d->vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &slab->set, 1,
                                &(uint32_t){ (uint32_t)constants.offset });
}

void kiln_vk_release_constants(vk_device *d)
{
    for (vk_slab *slab = d->slabs, *next; slab; slab = next) {
        next = slab->next;
        destroy_slab(d, slab);
    }
    d->vk.DestroyDescriptorSetLayout(d->handle, d->constants_layout, NULL);
}
