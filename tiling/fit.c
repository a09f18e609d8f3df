/* Finds each launch its build: the first for the profile's isa whose needs the device meets and whose
   assumptions the plan can vouch for. Then says where each of that build's pointers leads. */
#include "tiling/planner.h"
#include "tiling/profiles.h"

#include <inttypes.h>

/* The tensor behind a slot's pointer, or NULL if the caller passed none. */
static const scheduled_tensor *tensor_behind(const planner *p, const manifest_slot *slot, uint32_t pointer)
{
    const scheduled_tensor *tensors = p->schedule->tensors.at;
    if (slot->kind == SLOT_FURTHER)
        return pointer < p->further_tensors.count ? &tensors[p->further_tensors.at[pointer]] : NULL;
    if (slot->kind == SLOT_TENSOR)
        for (int i = 0; i < p->prototype->tensor_count; i++)
            if (kiln_same_name(tensors[i].described.name, slot->name))
                return tensors[i].described.dtype ? &tensors[i] : NULL;
    return NULL;
}

static const scratch_area *scratch_behind(const attempt *a, const manifest_slot *slot)
{
    for (uint32_t i = 0; slot->kind == SLOT_SCRATCH && i < a->scratches.count; i++)
        if (kiln_same_name(a->scratches.at[i].name, slot->name))
            return &a->scratches.at[i];
    return NULL;
}

static uint32_t count_pointers(const manifest_build *build)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < build->slots.count; i++)
        count += build->slots.at[i].pointers;
    return count;
}

static const char *check_memory(planner *p, const manifest_slot *slot, const char *name, int64_t span,
                                uint64_t alignment)
{
    if (span && alignment < slot->alignment)
        return planner_reason(p, "it needs %s aligned to %u bytes", name, slot->alignment);
    if (slot->narrow && span > NARROW_SLOT_ELEMENTS)
        return planner_reason(p, "%s is too large for its 32-bit offsets", name);
    return NULL;
}

static const char *check_texels(planner *p, const manifest_slot *slot)
{
    const scheduled_tensor *tensor = tensor_behind(p, slot, 0);
    if (!tensor || !tensor->span)
        return NULL;
    if (tensor->alignment < slot->texel_bytes)
        return planner_reason(p, "it reads %s as texels, which must be aligned to %u bytes", slot->name,
                              slot->texel_bytes);
    uint64_t texels = (tensor->described.bytes - 1) / slot->texel_bytes + 1;
    if (texels > p->request->profile->max_texels)
        return planner_reason(p, "%s has %" PRIu64 " texels, and the device reads at most %u", slot->name,
                              texels, p->request->profile->max_texels);
    return NULL;
}

static const char *check_slot(planner *p, const attempt *a, const manifest_slot *slot)
{
    const char *misfit = slot->texel_bytes ? check_texels(p, slot) : NULL;
    if (misfit || (!slot->alignment && !slot->narrow))
        return misfit;
    const scratch_area *scratch = scratch_behind(a, slot);
    misfit = scratch ? check_memory(p, slot, slot->name, scratch->count, SCHEDULE_ALIGNMENT) : NULL;
    for (uint32_t i = 0; !misfit && i < slot->pointers; i++) {
        const scheduled_tensor *tensor = tensor_behind(p, slot, i);
        if (!tensor)
            continue;
        /* A further input has no type in the kernel, which may count it in bytes. */
        int64_t span = slot->kind == SLOT_FURTHER ? (int64_t)tensor->described.bytes : tensor->span;
        misfit = check_memory(p, slot, tensor->described.name, span, tensor->alignment);
    }
    return misfit;
}

static const char *check_fact(planner *p, const attempt *a, const manifest_fact *fact)
{
    uint64_t value = planner_tiling_field(a, fact->offset, fact->bytes);
    if (fact->kind == FACT_EQUALS ? value == fact->value : !(value & (fact->value - 1)))
        return NULL;
    if (fact->field && fact->kind == FACT_MULTIPLE_OF)
        return planner_reason(p, "it needs the field %s to be a multiple of %" PRIu64 ", not %" PRIu64,
                              fact->field, fact->value, value);
    return planner_reason(p, "it was built for tiling data that has %s%" PRIu64 " at byte %u, not %" PRIu64,
                          fact->kind == FACT_EQUALS ? "" : "a multiple of ", fact->value, fact->offset,
                          value);
}

static const char *check_view(planner *p, const attempt *a, const manifest_build *build,
                              const manifest_view *view)
{
    const manifest_slot *slot = &build->slots.at[view->slot];
    const scheduled_tensor *tensor = tensor_behind(p, slot, 0);
    return tensor && tensor->count && kiln_measure_view(a, view, &(scheduled_view){ 0 })
               ? NULL
               : planner_reason(p, "its bulk copies cannot take this view of %s", slot->name);
}

static const char *check_device(planner *p, const manifest_build *build)
{
    const kiln_profile *profile = p->request->profile;
    uint64_t missing = build->features & ~profile->features;
    uint32_t pointers = count_pointers(build), bytes = kiln_argument_bytes(build, pointers);
    if (missing)
        return planner_reason(p, "it needs %s, which the device lacks", kiln_feature_name(missing));
    if (build->lanes > profile->max_lanes)
        return planner_reason(p, "it needs %u lanes, and the device has %u", build->lanes,
                              profile->max_lanes);
    if (build->shared_bytes > profile->shared_bytes)
        return planner_reason(p, "it needs %u bytes of shared memory, and the device has %u",
                              build->shared_bytes, profile->shared_bytes);
    if (pointers > MANIFEST_MOST_POINTERS)
        return planner_reason(p, "it takes %u pointers, and the limit is %d", pointers,
                              MANIFEST_MOST_POINTERS);
    if (bytes > profile->argument_bytes)
        return planner_reason(p, "it takes %u bytes of arguments, and the device passes %u", bytes,
                              profile->argument_bytes);
    return NULL;
}

static const char *check_build(planner *p, const attempt *a, const manifest_build *build)
{
    const char *misfit = build->refusal ? build->refusal : check_device(p, build);
    for (uint32_t i = 0; !misfit && i < build->facts.count; i++)
        misfit = check_fact(p, a, &build->facts.at[i]);
    for (uint32_t i = 0; !misfit && i < build->slots.count; i++)
        misfit = check_slot(p, a, &build->slots.at[i]);
    for (uint32_t i = 0; !misfit && i < build->views.count; i++)
        misfit = check_view(p, a, build, &build->views.at[i]);
    return misfit;
}

/* The profile's own, unless the kernel was compiled only for an older one that the device runs too. */
static const char *best_isa(const manifest_kernel *kernel, const kiln_profile *profile)
{
    for (const char *isa = profile->isa; isa; isa = kiln_older_isa(isa))
        for (uint32_t b = 0; b < kernel->builds.count; b++)
            if (kiln_same_name(kernel->builds.at[b].isa, isa) &&
                !(kernel->builds.at[b].features & PROFILE_CPU_FEATURES & ~profile->features) &&
                (isa == profile->isa || !kernel->builds.at[b].refusal))
                return isa;
    return profile->isa;
}

/* Of several misfits the last one counts, since that build is the most general. */
static const char *fit_packaged(planner *p, const attempt *a, scheduled_launch *launch,
                                const manifest_build **last)
{
    const char *misfit = NULL, *isa = best_isa(launch->kernel, p->request->profile);
    for (uint32_t b = 0; !launch->build && b < launch->kernel->builds.count; b++) {
        const manifest_build *build = &launch->kernel->builds.at[b];
        if (!kiln_same_name(build->isa, isa))
            continue;
        *last = build;
        if ((misfit = check_build(p, a, build)))
            launch->misfit = misfit;
        else
            launch->build = build;
    }
    return misfit;
}

static const char *fit_supplied(planner *p, const attempt *a, scheduled_launch *launch)
{
    schedule_supplier *supplier = p->request->supplier;
    const char *misfit = NULL;
    launch->build = NULL;
    launch->misfit = NULL;
    while ((launch->build = supplier->build(supplier, launch, launch->build)) &&
           (misfit = check_build(p, a, launch->build)))
        launch->misfit = misfit;
    return misfit;
}

/* A kernel with no build at all for the isa is no misfit: it is merely not built. A supplier is asked for
   those, and where the package's builds need a feature that a build for this very device may do without. */
const char *kiln_fit_builds(planner *p, attempt *a)
{
    baked_values baked = p->request->supplier ? kiln_read_baked(p, a) : (baked_values){ 0 };
    for (uint32_t i = 0; i < a->launches.count; i++) {
        scheduled_launch *launch = &a->launches.at[i];
        const manifest_build *last = NULL;
        const char *misfit = fit_packaged(p, a, launch, &last);
        launch->baked = baked;
        if (p->request->supplier &&
            (misfit ? last->features & ~p->request->profile->features : !kiln_build_can_run(launch->build)))
            misfit = fit_supplied(p, a, launch);
        if (misfit)
            return planner_reason(p, "%s: %s", launch->kernel->name, misfit);
    }
    return NULL;
}

static scheduled_pointer resolve(planner *p, attempt *a, const scheduled_launch *launch,
                                 const manifest_slot *slot, uint32_t pointer)
{
    const scheduled_tensor *tensor = tensor_behind(p, slot, pointer);
    const scratch_area *scratch = scratch_behind(a, slot);
    if (tensor)
        return (scheduled_pointer){ POINTER_TENSOR, (uint64_t)(tensor - p->schedule->tensors.at) };
    if (scratch)
        return (scheduled_pointer){ POINTER_WORKSPACE, scratch->offset, scratch->count,
                                    scratch->element_bytes };
    if (slot->kind == SLOT_STATUS && p->prototype->has_status)
        return (scheduled_pointer){ POINTER_WORKSPACE, 0 };
    if (slot->kind == SLOT_STATUS_TO_CLEAR && p->prototype->has_status && launch == a->launches.at &&
        a->zeroed_bytes == SCHEDULE_STATUS_BYTES) {
        a->zeroed_bytes = 0;
        return (scheduled_pointer){ POINTER_WORKSPACE, 0 };
    }
    if (slot->kind == SLOT_SCRATCH)
        (void)planner_blame(p, "it launches %s without reserving the scratch %s", launch->kernel->name,
                            slot->name);
    return (scheduled_pointer){ POINTER_NULL, 0 };
}

static bool resolve_views(planner *p, const attempt *a, scheduled_launch *launch)
{
    const manifest_build *build = launch->build;
    if (!(launch->views = kiln_planner_alloc(p, build->views.count, sizeof *launch->views)))
        return false;
    for (uint32_t v = 0; v < build->views.count; v++) {
        kiln_measure_view(a, &build->views.at[v], &launch->views[v]);
        for (uint32_t s = 0; s < build->views.at[v].slot; s++)
            launch->views[v].pointer += build->slots.at[s].pointers;
    }
    return true;
}

bool kiln_resolve_pointers(planner *p, attempt *a)
{
    for (uint32_t i = 0; i < a->launches.count; i++) {
        scheduled_launch *launch = &a->launches.at[i];
        const manifest_build *build = launch->build;
        if (!build)
            continue;
        if (!(launch->pointers = kiln_planner_alloc(p, count_pointers(build), sizeof *launch->pointers)))
            return false;
        if (build->views.count && !resolve_views(p, a, launch))
            return false;
        for (uint32_t s = 0; s < build->slots.count; s++)
            for (uint32_t pointer = 0; pointer < build->slots.at[s].pointers; pointer++)
                launch->pointers[launch->pointer_count++] =
                    resolve(p, a, launch, &build->slots.at[s], pointer);
    }
    return !p->status;
}
