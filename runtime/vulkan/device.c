/* Opens a Vulkan device with one compute queue and every optional feature that a kernel may declare. A device
   starts zeroed and close_device takes it in any state, so a failure at any step has the same clean-up. */
#include "runtime/llvm_clash.h"
#include "runtime/vulkan/vulkan.h"

#include <stdlib.h>

static kiln_status count_devices(size_t *count, kiln_error *error)
{
    vk_api vk;
    vk_physical *list = NULL;
    kiln_status status = kiln_vk_open_api(&vk, VK_API_VERSION_1_3, error);
    if (!status)
        status = kiln_vk_list_devices(&vk, &list, count, error);
    free(list);
    kiln_vk_close_api(&vk);
    return status;
}

static kiln_status choose_physical(vk_device *d, size_t index, kiln_error *error)
{
    vk_physical *list;
    size_t count;
    kiln_status status = kiln_vk_list_devices(&d->vk, &list, &count, error);
    if (status)
        return status;
    if (index < count)
        d->physical = list[index];
    else
        status = kiln_fail(error, KILN_NOT_FOUND,
                           "there is no vulkan:%zu; the last Vulkan device is vulkan:%zu", index, count - 1);
    free(list);
    return status;
}

static kiln_status create_device(vk_device *d, kiln_error *error)
{
    const vk_physical *p = &d->physical;
    VkDeviceQueueCreateInfo queue = { VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = p->queue_family, .queueCount = 1,
                                      .pQueuePriorities = &(float){ 1 } };
    VkDeviceCreateInfo info = { VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue };
    VkDevice handle;
    kiln_vulkan_additions *additions;
    kiln_status status = kiln_vk_enable_features(p, &d->base.profile, &info, &additions, error);
    if (!status)
        status = kiln_vk_check(d->vk.CreateDevice(p->handle, &info, NULL, &handle), "open the device", error);
    kiln_vulkan_additions_destroy(additions);
    if (status)
        return status;
    d->handle = handle;
    status = kiln_vk_load_device_functions(&d->vk, handle, !takes_descriptors(&d->base.profile), error);
    if (!status)
        d->vk.GetDeviceQueue(handle, p->queue_family, 0, &d->queue);
    return status;
}

vk_device *kiln_vk_new_device(void)
{
    vk_device *d = calloc(1, sizeof *d);
    if (!d)
        return NULL;
    d->base.driver = &kiln_vulkan_driver;
    d->queue_lock = d->transfer_lock = d->constants_lock = d->kernel_lock =
        (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return d;
}

static void close_device(kiln_device *device)
{
    vk_device *d = (vk_device *)device;
    if (d->queue) {
        kiln_vk_release_staging(d);
        kiln_vk_release_constants(d);
        kiln_vk_release_kernels(d);
    }
    if (!d->wrapped) {
        if (d->vk.DestroyDevice)
            d->vk.DestroyDevice(d->handle, NULL);
        kiln_vk_close_api(&d->vk);
    }
    free(d);
}

/* lavapipe compiles as it makes a device. */
static kiln_status check_company(const vk_device *d, kiln_error *error)
{
    if (d->base.software && kiln_is_loaded("libpocl.") && kiln_came_after_another_llvm("libvulkan_lvp"))
        return kiln_fail(
            error, KILN_NOT_FOUND,
            "lavapipe would crash, since this process loaded PoCL first, which has another LLVM");
    return KILN_OK;
}

static kiln_status open_device(size_t index, const kiln_profile *imposed, kiln_device **device,
                               kiln_error *error)
{
    bool as_1_1 = imposed && takes_descriptors(imposed);
    if (imposed && !as_1_1 && strcmp(imposed->isa, "vulkan") != 0)
        return kiln_fail(error, KILN_INVALID,
                         "%s is not a Vulkan profile, so no Vulkan device can stand in for it",
                         imposed->name);
    vk_device *d = kiln_vk_new_device();
    if (!d)
        return kiln_vk_check(VK_ERROR_OUT_OF_HOST_MEMORY, "open the device", error);

    kiln_status status;
    if ((status = kiln_vk_open_api(&d->vk, as_1_1 ? VK_API_VERSION_1_1 : VK_API_VERSION_1_3, error)) ||
        (status = choose_physical(d, index, error)) ||
        (status = kiln_vk_describe(&d->physical, imposed, &d->base, error)) ||
        (status = check_company(d, error)) || (status = create_device(d, error)) ||
        (status = kiln_vk_prepare_kernels(d, error))) {
        close_device(&d->base);
        return status;
    }
    *device = &d->base;
    return KILN_OK;
}

const kiln_driver kiln_vulkan_driver = {
    .name = "vulkan",
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .buffer_create = kiln_vk_buffer_create,
    .buffer_destroy = kiln_vk_buffer_destroy,
    .write = kiln_vk_write,
    .read = kiln_vk_read,
    .constants_create = kiln_vk_constants_create,
    .constants_destroy = kiln_vk_constants_destroy,
    .kernel_load = kiln_vk_kernel_load,
    .stream_create = kiln_vk_stream_create,
    .stream_destroy = kiln_vk_stream_destroy,
    .flush = kiln_vk_flush,
    .sync = kiln_vk_sync,
    .launch = kiln_vk_launch,
    .clear = kiln_vk_clear,
    .copy = kiln_vk_copy,
    .timer_create = kiln_vk_timer_create,
    .timer_destroy = kiln_vk_timer_destroy,
    .timer_mark = kiln_vk_timer_mark,
    .timer_read = kiln_vk_timer_read,
    .stream_wrap = kiln_vk_stream_wrap,
    .check_results = kiln_vk_check_results,
};
