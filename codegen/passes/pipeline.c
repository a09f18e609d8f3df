#include "codegen/blob.h"
#include "codegen/cpu/cpu.h"
#include "codegen/passes/passes.h"

enum { DEFAULT_LANES = 256, MOST_ROUNDS = 6 };

/* Unrolling makes indices constant, which lets more be forwarded, which makes more trip counts constant. */
static void optimise(ir_kernel *kernel, const lowering_options *options)
{
    for (int round = 0, before = -1; round < MOST_ROUNDS && kernel->inst_count != before; round++) {
        before = round ? kernel->inst_count : -1;
        simplify(kernel, options);
        remove_dead_code(kernel, options);
    }
}

typedef struct {
    const char *name;
    void (*run)(ir_kernel *kernel, const lowering_options *options);
    bool always_dumped;
} pass;

static const pass gpu_passes[] = {
    { "the front end", NULL },
    { "optimise", optimise, true },
    { "expand_tiles", expand_tiles },
    { "optimise", optimise },
    { "plan_products", plan_products },
    { "add_producer", add_producer },
    { "build_rings", build_rings },
    { "narrow_offsets", narrow_offsets },
    { "remove_dead_code", remove_dead_code },
    { "vectorise", vectorise },
    { "choose_layouts", choose_layouts },
    { "vectorise", vectorise },
    { "allocate_shared", allocate_shared },
    { "insert_barriers", insert_barriers },
    { "distribute", distribute },
    { "unswitch_loops", unswitch_loops },
    { "optimise", optimise },
    { "hoist_invariants", hoist_invariants },
    { "overlap_products", overlap_products },
    { "alternate_groups", alternate_groups },
    { "clear_status", clear_status },
    { "emulate", emulate },
    { "finish", finish, true },
    { NULL },
};

static const pass cpu_passes[] = {
    { "the front end", NULL },
    { "optimise", optimise, true },
    { "expand_tiles", expand_tiles },
    { "expand_reductions", expand_reductions },
    { "optimise", optimise },
    { "fuse_loops", fuse_loops },
    { "forward_elements", forward_elements },
    { "emulate", emulate },
    { "optimise", optimise },
    { "choose_vectors", choose_vectors },
    { "finish", finish, true },
    { NULL },
};

static const char *report_fault(ir_kernel *kernel, const char *pass, const ir_inst *culprit,
                                const char *complaint)
{
    text_capture dump;
    ir_print(capture_begin(&dump), kernel, culprit, complaint);
    return must_format(kernel->arena, "%s%s:%d: a fault in Kiln, after %s: %s",
                       (const char *)capture_end(&dump, kernel->arena).data,
                       culprit->position.file ? culprit->position.file : kernel->name, culprit->position.line,
                       pass, complaint);
}

const char *lower_kernel(ir_kernel *kernel, const lowering_options *options)
{
    if (kernel->lanes == 0)
        kernel->lanes = (int)min64(DEFAULT_LANES, options->profile->max_lanes);
    const pass *passes = options->profile->vector_bytes ? cpu_passes : gpu_passes;
    for (size_t i = 0; passes[i].name && !kernel->refusal; i++) {
        if (passes[i].run)
            passes[i].run(kernel, options);
        const ir_inst *culprit;
        const char *complaint = ir_verify(kernel, &culprit);
        if (complaint)
            return report_fault(kernel, passes[i].name, culprit, complaint);
        if (options->dump && options->dump_all)
            fprintf(options->dump, "; after %s\n", passes[i].name);
        if (options->dump && (options->dump_all || passes[i].always_dumped))
            ir_print(options->dump, kernel, NULL, NULL);
    }
    return NULL;
}

manifest_build describe_build(const ir_kernel *kernel, const kiln_profile *profile)
{
    manifest_build build = { .isa = profile->isa, .refusal = kernel->refusal };
    if (kernel->refusal)
        return build;
    build.lanes = (uint32_t)ir_launched_lanes(kernel);
    build.resident = (uint32_t)kernel->resident;
    for (uint32_t i = 0; i < kernel->views.count; i++) {
        PUSH(kernel->arena, build.views, kernel->views.at[i].abi);
        build.views.at[i].slot =
            (uint32_t)kernel->views.at[i].slot->id; /* shared memory's slot is the last */
    }
    build.shared_bytes = kernel->shared_bytes;
    build.tiling_by_address = kernel->tiling_by_address;
    build.tiling_inline_bytes = kernel->tiling_inline_bytes;
    build.tiles = kernel->tiles;
    ir_each_nested(inst, kernel->body)
        build.features |= inst->unit ? inst->unit->feature : 0;
    build.facts.at = kernel->facts.at;
    build.facts.count = kernel->facts.count;
    for (uint32_t i = 0; i < kernel->facts.count; i++)
        build.fast |= kernel->facts.at[i].kind != FACT_EQUALS; /* every build rests on what is baked */
    for (uint32_t i = 0; i < kernel->slots.count; i++) {
        const ir_slot *slot = kernel->slots.at[i];
        if (slot->shared)
            continue;
        PUSH(kernel->arena, build.slots, slot->abi);
        build.fast |= slot->abi.alignment || slot->abi.narrow;
    }
    return build;
}
