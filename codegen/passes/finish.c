/* The last pass: settles what the kernel takes from a launch, and whether that fits the target. */
#include "codegen/passes/passes.h"

#include <kiln/package.h>
#include <string.h>

/* With NARROW_SLOT_ELEMENTS, this keeps what is left of a 32-bit offset from wrapping. */
enum { MOST_DISPLACEMENT = 1 << 22, VIEW_BYTES = 128 };

static void split_offset(ir_inst *access)
{
    const ir_inst *offset = access->args[IR_ARG_OFFSET];
    if (offset->op != IR_ADD || offset->args[1]->op != IR_CONST ||
        offset->args[1]->imm < -MOST_DISPLACEMENT || offset->args[1]->imm > MOST_DISPLACEMENT)
        return;
    access->imm = offset->args[1]->imm;
    access->args[IR_ARG_OFFSET] = offset->args[0];
}

static void keep_used_slots(ir_kernel *kernel)
{
    bool *used = NEW(kernel->arena, bool, kernel->slots.count),
         *written = NEW(kernel->arena, bool, kernel->slots.count);
    ir_each_nested(inst, kernel->body)
        if (inst->slot) {
            used[inst->slot->id] = true;
            written[inst->slot->id] |= ir_writes_slot(inst);
            if (ir_is_access(inst))
                inst->slot->abi.access_bytes |= (uint32_t)(inst->width * ir_element_bytes(inst->element));
        }
    for (uint32_t i = 0; i < kernel->views.count; i++)
        used[kernel->views.at[i].slot->id] = true;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < kernel->slots.count; i++) {
        ir_slot *slot = kernel->slots.at[i];
        slot->abi.written = written[i];
        if (!used[i])
            continue;
        slot->first_pointer = kernel->pointer_count;
        kernel->pointer_count += (int)slot->abi.pointers;
        kernel->shared_bytes += slot->shared ? (uint32_t)min64(slot->shared_count * 4, INT32_MAX) : 0;
        slot->id = (int)kept;
        kernel->slots.at[kept++] = slot;
    }
    kernel->slots.count = kept;
}

/* The size that all loads of the slot have, or 0. */
static uint32_t texel_size(const ir_kernel *kernel, const ir_slot *slot)
{
    int size = 0;
    ir_each_nested(inst, kernel->body) {
        if (inst->op != IR_LOAD || inst->slot != slot)
            continue;
        int bytes = inst->width * ir_element_bytes(inst->element);
        if (bytes < 4 || (size && size != bytes))
            return 0;
        size = bytes;
    }
    return (uint32_t)size;
}

/* The end of the last field that is read at a constant offset and ends within `room`. */
static uint32_t inline_tiling_end(ir_kernel *kernel, int64_t room)
{
    int64_t end = 0;
    ir_each_nested(inst, kernel->body) {
        if (inst->op != IR_TILING)
            continue;
        int64_t field_end = inst->args[0]->imm + ir_element_bytes(inst->element);
        if (inst->args[0]->op == IR_CONST && inst->args[0]->imm >= 0 &&
            field_end <= min64(room, kernel->tiling_bytes))
            end = max64(end, field_end);
        else
            kernel->tiling_by_address = true;
    }
    return (uint32_t)end;
}

/* Without a branch, a pipeline's loads can be scheduled between its other work; and a narrow one would be
   waited for in its branch, to be widened. Halves are narrow to NVIDIA's driver too, but in a kernel with a
   loop that loads them, it does better if spirv/disguises.c hides the branch. */
static void spare_branches(ir_kernel *kernel)
{
    bool halves_in_loop = false;
    ir_each_nested(inst, kernel->body)
        halves_in_loop |= inst->of_halves && ir_enclosing_loop(inst);
    ir_each_nested(inst, kernel->body) {
        if (inst->op != IR_LOAD || inst->slot->shared)
            continue;
        const bool narrow = ir_element_bytes(inst->element) < 4 || (inst->of_halves && !halves_in_loop);
        inst->reads_zeros = inst->early || (narrow && inst->args[IR_ARG_MASK]->op != IR_CONST);
        kernel->tiling_by_address |= inst->reads_zeros;
    }
}

/* Two small blocks on a core overlap the one's products with the other's last stores. */
static int resident_blocks(const ir_kernel *kernel, const kiln_profile *profile)
{
    enum { SYSTEM_BYTES_PER_BLOCK = 1024 };
    return kernel->lanes == WARP_GROUP_LANES &&
                   2 * (uint64_t)kernel->shared_bytes + SYSTEM_BYTES_PER_BLOCK <= profile->shared_bytes
               ? 2
               : 1;
}

void finish(ir_kernel *kernel, const lowering_options *options)
{
    const kiln_profile *profile = options->profile;
    ir_each_nested(inst, kernel->body)
        if (ir_is_access(inst))
            split_offset(inst);
    remove_dead_code(kernel, options);
    keep_used_slots(kernel);
    kernel->resident = kernel->views.count ? resident_blocks(kernel, profile) : 0;
    for (uint32_t i = 0; i < kernel->slots.count && profile->features & KILN_FEATURE_TEXELS; i++)
        if (kernel->slots.at[i]->wants_texels)
            kernel->slots.at[i]->abi.texel_bytes = texel_size(kernel, kernel->slots.at[i]);

    if (!strcmp(profile->isa, "vulkan"))
        spare_branches(kernel);

    int64_t room =
        (int64_t)profile->argument_bytes - (int64_t)sizeof(kiln_kernel_args) -
        8 * (int64_t)kernel->pointer_count -
        (kernel->views.count ? VIEW_BYTES * (kernel->views.count + 1L) : 0); /* one to align them */
    kernel->tiling_inline_bytes = inline_tiling_end(kernel, room);
    if (kernel->tiling_by_address)
        kernel->tiling_inline_bytes = inline_tiling_end(kernel, room -= 8);

    if (room < 0 || kernel->pointer_count > MANIFEST_MOST_POINTERS)
        kernel->refusal = must_format(kernel->arena, "it takes %d pointers, more than %s can pass",
                                      kernel->pointer_count, profile->name);
    if (kernel->shared_bytes > profile->shared_bytes)
        kernel->refusal = must_format(kernel->arena, "it needs %u bytes of shared memory, and %s has %u",
                                      kernel->shared_bytes, profile->name, profile->shared_bytes);
    if ((uint32_t)kernel->lanes > profile->max_lanes)
        kernel->refusal = must_format(kernel->arena, "it needs %d lanes, and %s has %u", kernel->lanes,
                                      profile->name, profile->max_lanes);
}
