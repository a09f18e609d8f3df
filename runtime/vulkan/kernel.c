/* Turns a build's SPIR-V into a pipeline, once per device, and records the commands that launch one.

   Pipelines are found again by their code, of which each keeps a copy. The code's length picks the bucket, so
   a look-up costs one memcmp and no hashing. */
#include "runtime/vulkan/vulkan.h"

#include <stdlib.h>
#include <string.h>

enum { SPIRV_MAGIC = 0x07230203, SPIRV_HEADER_BYTES = 20, MIN_SUBGROUP_SIZE = 4, MAX_SUBGROUP_SIZE = 64 };

struct driver_kernel {
    driver_kernel *next;
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layout; /* if it has descriptors */
    vk_descriptors descriptors;
    uint32_t code_bytes;
    uint32_t code[];
};

kiln_status kiln_vk_prepare_kernels(vk_device *d, kiln_error *error)
{
    if (takes_descriptors(&d->base.profile))
        return kiln_vk_allocate(d, 0, MEMORY_DEVICE, &d->placeholder, error);
    return kiln_vk_prepare_constants(d, error);
}

/* It waits for the first kernel, since a program may change the rules until then. */
static kiln_status prepare_loop_probe(vk_device *d, kiln_error *error)
{
    if (!kiln_rule_against_long_loops(&d->base.rules, &d->base.profile))
        return KILN_OK;
    kiln_status status = KILN_OK;
    pthread_mutex_lock(&d->kernel_lock);
    if (!d->loop_probe.mapped &&
        !(status = kiln_vk_allocate(d, sizeof(kiln_loop_probe), MEMORY_HOST, &d->loop_probe, error)))
        *(kiln_loop_probe *)d->loop_probe.mapped = (kiln_loop_probe){ .turns = 2 };
    pthread_mutex_unlock(&d->kernel_lock);
    return status;
}

static void destroy_kernel(vk_device *d, driver_kernel *kernel)
{
    d->vk.DestroyPipeline(d->handle, kernel->pipeline, NULL);
    d->vk.DestroyPipelineLayout(d->handle, kernel->layout, NULL);
    d->vk.DestroyDescriptorSetLayout(d->handle, kernel->set_layout, NULL);
    free(kernel);
}

void kiln_vk_release_kernels(vk_device *d)
{
    for (size_t i = 0; i < KERNEL_BUCKETS; i++) {
        for (driver_kernel *kernel = d->kernels[i], *next; kernel; kernel = next) {
            next = kernel->next;
            destroy_kernel(d, kernel);
        }
    }
    kiln_vk_release(d, &d->placeholder);
    kiln_vk_release(d, &d->loop_probe);
}

uint64_t kiln_vk_loops_cut(vk_device *d)
{
    pthread_mutex_lock(&d->kernel_lock);
    kiln_loop_probe *probe = (kiln_loop_probe *)d->loop_probe.mapped;
    uint64_t count = d->loops_cut += probe ? __atomic_exchange_n(&probe->cut_short, 0, __ATOMIC_SEQ_CST) : 0;
    pthread_mutex_unlock(&d->kernel_lock);
    return count;
}

vk_subgroups kiln_vk_choose_subgroups(const vk_physical *p, uint32_t lanes)
{
    const VkSubgroupFeatureFlags operations = VK_SUBGROUP_FEATURE_BASIC_BIT |
                                              VK_SUBGROUP_FEATURE_SHUFFLE_BIT |
                                              VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
    uint32_t size = smaller(p->properties11.subgroupSize, MAX_SUBGROUP_SIZE);
    if ((p->properties11.subgroupSupportedOperations & operations) == operations &&
        (p->properties11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
        p->subgroup_features.computeFullSubgroups && size >= MIN_SUBGROUP_SIZE &&
        size >= p->subgroups.minSubgroupSize && lanes % size == 0) {
        if (p->subgroup_features.subgroupSizeControl &&
            (p->subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
            lanes / size <= p->subgroups.maxComputeWorkgroupSubgroups)
            return (vk_subgroups){ size, .required = true };
        if (p->subgroups.minSubgroupSize == p->subgroups.maxSubgroupSize)
            return (vk_subgroups){ size };
    }
    return (vk_subgroups){ 1 };
}

static VkResult create_layout(const vk_device *d, driver_kernel *kernel)
{
    VkDescriptorSetLayout set = VK_NULL_HANDLE;
    VkResult result =
        kernel->descriptors.count ? kiln_vk_create_set_layout(d, &kernel->descriptors, &set) : 0;
    if (result)
        return result;
    kernel->set_layout = set;
    set = set ?: d->constants_layout;
    VkPushConstantRange arguments = { VK_SHADER_STAGE_COMPUTE_BIT, 0, d->base.profile.argument_bytes };
    VkPipelineLayoutCreateInfo info = { VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = set != VK_NULL_HANDLE, .pSetLayouts = &set,
                                        .pushConstantRangeCount = 1, .pPushConstantRanges = &arguments };
    VkPipelineLayout layout;
    if (!(result = d->vk.CreatePipelineLayout(d->handle, &info, NULL, &layout)))
        kernel->layout = layout;
    return result;
}

static VkResult create_pipeline(const vk_device *d, const manifest_build *build, driver_kernel *kernel)
{
    VkShaderModuleCreateInfo source = { VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = kernel->code_bytes, .pCode = kernel->code };
    VkShaderModule module;
    VkResult result = d->vk.CreateShaderModule(d->handle, &source, NULL, &module);
    if (result)
        return result;

    bool specialised = !takes_descriptors(&d->base.profile);
    vk_subgroups subgroups =
        specialised ? kiln_vk_choose_subgroups(&d->physical, build->lanes) : (vk_subgroups){ 1 };
    uint32_t values[] = {
        [KILN_SPEC_SUBGROUP_SIZE] = subgroups.size,
        [KILN_SPEC_LOOP_PROBE_LOW] = (uint32_t)d->loop_probe.base.address,
        [KILN_SPEC_LOOP_PROBE_HIGH] = (uint32_t)(d->loop_probe.base.address >> 32),
    };
    enum { VALUE_COUNT = sizeof values / sizeof values[0] };
    VkSpecializationMapEntry entries[VALUE_COUNT];
    for (uint32_t i = 0; i < VALUE_COUNT; i++)
        entries[i] = (VkSpecializationMapEntry){ i, i * sizeof values[0], sizeof values[0] };
    VkSpecializationInfo constants = { VALUE_COUNT, entries, sizeof values, values };

    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = subgroups.size,
    };
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {
            VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .pNext = subgroups.required ? &required : NULL,
            .flags = subgroups.size > 1 ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
            .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .module = module,
            .pName = "main",
            .pSpecializationInfo = specialised ? &constants : NULL,
        },
        .layout = kernel->layout,
    };
    result = d->vk.CreateComputePipelines(d->handle, VK_NULL_HANDLE, 1, &info, NULL, &kernel->pipeline);
    d->vk.DestroyShaderModule(d->handle, module, NULL);
    return result;
}

/* Gives the device's kernel with this code and these descriptors. If there is none, that becomes `fresh`,
   which may be NULL. */
static driver_kernel *intern(vk_device *d, const manifest_build *build, const vk_descriptors *descriptors,
                             driver_kernel *fresh)
{
    pthread_mutex_lock(&d->kernel_lock);
    driver_kernel **link = &d->kernels[build->code.count % KERNEL_BUCKETS];
    while (*link && ((*link)->code_bytes != build->code.count ||
                     memcmp((*link)->code, build->code.at, build->code.count) != 0 ||
                     memcmp(&(*link)->descriptors, descriptors, sizeof *descriptors) != 0))
        link = &(*link)->next;
    if (!*link)
        *link = fresh;
    driver_kernel *kernel = *link;
    pthread_mutex_unlock(&d->kernel_lock);
    return kernel;
}

kiln_status kiln_vk_kernel_load(kiln_device *device, const manifest_build *build, kiln_native_kernel *native,
                                driver_kernel **kernel, kiln_error *error)
{
    (void)native;
    vk_device *d = (vk_device *)device;
    uint32_t bytes = build->code.count;
    if (bytes < SPIRV_HEADER_BYTES || bytes % 4 || memcmp(build->code.at, &(uint32_t){ SPIRV_MAGIC }, 4) != 0)
        return kiln_fail(error, KILN_BAD_PACKAGE, "a Vulkan kernel of the package is not SPIR-V");
    vk_descriptors descriptors =
        takes_descriptors(&device->profile) ? kiln_vk_descriptors_of(build) : (vk_descriptors){ 0 };
    if ((*kernel = intern(d, build, &descriptors, NULL)))
        return KILN_OK;
    kiln_status status =
        kiln_vk_check_descriptors(&d->physical, &descriptors, error) ?: prepare_loop_probe(d, error);
    if (status)
        return status;

    if (build->features & PROFILE_MATRICES && kiln_vk_choose_subgroups(&d->physical, build->lanes).size == 1)
        return kiln_fail(
            error, KILN_UNSUPPORTED,
            "cooperative matrices need subgroups of a fixed width, and the device cannot fix it for %u lanes",
            build->lanes);

    /* Compiling is slow, so it holds no lock; of two threads that race, one throws its pipeline away. */
    driver_kernel *fresh = malloc(sizeof *fresh + bytes);
    if (!fresh)
        return kiln_vk_check(VK_ERROR_OUT_OF_HOST_MEMORY, "compile a kernel", error);
    *fresh = (driver_kernel){ .descriptors = descriptors, .code_bytes = bytes };
    memcpy(fresh->code, build->code.at, bytes);
    VkResult result = create_layout(d, fresh) ?: create_pipeline(d, build, fresh);
    if (result) {
        destroy_kernel(d, fresh);
        return kiln_vk_check(result, "compile a kernel", error);
    }
    *kernel = intern(d, build, &descriptors, fresh);
    if (*kernel != fresh)
        destroy_kernel(d, fresh);
    return KILN_OK;
}

/* The parts of a large grid are independent, like all blocks, so no barrier separates them. */
VkResult kiln_vk_record_launch(const vk_device *d, VkCommandBuffer commands, vk_pool **pools,
                               const driver_launch *launch)
{
    const driver_kernel *kernel = launch->kernel;
    uint64_t words[MAX_ARGUMENT_BYTES / 8] = { 0 };
    memcpy(words, launch->args, launch->arg_bytes);
    if (kernel->descriptors.count) {
        VkDescriptorSet set;
        VkResult result =
            kiln_vk_make_set(d, pools, kernel->set_layout, &kernel->descriptors, launch->bindings,
                             words + offsetof(kiln_kernel_args, pointers) / 8, &set);
        if (result)
            return result;
        d->vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->layout, 0, 1, &set, 0,
                                    NULL);
    } else if (launch->tiling.buffer) {
        kiln_vk_bind_constants(d, commands, kernel->layout, launch->tiling);
    }
    const uint32_t *blocks = launch->blocks, *most = d->physical.properties.limits.maxComputeWorkGroupCount;

    d->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    for (uint64_t z = 0; z < blocks[2]; z += most[2])
        for (uint64_t y = 0; y < blocks[1]; y += most[1])
            for (uint64_t x = 0; x < blocks[0]; x += most[0]) {
                uint32_t first[] = { (uint32_t)x, (uint32_t)y, (uint32_t)z };
                memcpy((char *)words + offsetof(kiln_kernel_args, first_block), first, sizeof first);
                d->vk.CmdPushConstants(commands, kernel->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                       (launch->arg_bytes + 3) / 4 * 4, words);
                d->vk.CmdDispatch(commands, smaller(blocks[0] - x, most[0]), smaller(blocks[1] - y, most[1]),
                                  smaller(blocks[2] - z, most[2]));
            }
    return VK_SUCCESS;
}
