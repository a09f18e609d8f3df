/* Writes lane IR as a Vulkan compute shader. Integers are all unsigned types; the opcode carries the sign. */
#ifndef KILN_SPIRV_WRITER_H
#define KILN_SPIRV_WRITER_H

#include "codegen/ir/ir.h"
#include "codegen/spirv/module.h"

/* What a pointer into global memory promises. */
typedef enum { MEMORY_PLAIN, MEMORY_READ_ONLY, MEMORY_COHERENT } memory_kind;

typedef struct {
    spv_id element;
    memory_kind kind;
    spv_id pointer;
} memory_view;

typedef struct {
    uint32_t binding;
    spv_id element, variable;
} bound_view;

typedef struct {
    spv_module m;
    const kiln_profile *profile;
    bool by_address; /* Vulkan 1.2; else 1.1, with descriptors */
    const ir_kernel *kernel;
    spv_id *values, *vars; /* by id */
    spv_id label;          /* of the block being written */
    spv_id glsl, arguments, tiling, shared, subgroup_size;
    spv_id builtins[SpvBuiltInSubgroupLocalInvocationId + 1];
    KILN_LIST(spv_id) interface;
    KILN_LIST(memory_view) views;
    KILN_LIST(bound_view) bindings;
    KILN_LIST(spv_id) prefetched; /* variables */
    uint64_t features;
    bool has_loops;
    bool has_matrices; /* which ask for Vulkan's own memory model */
} writer;

#define op(w, code, type, ...) spv_define(&(w)->m, SECTION_CODE, code, type, WORDS(__VA_ARGS__))
#define effect(w, code, ...) spv_emit(&(w)->m, SECTION_CODE, code, WORDS(__VA_ARGS__))
#define decorate(w, ...) spv_emit(&(w)->m, SECTION_DECORATIONS, SpvOpDecorate, WORDS(__VA_ARGS__))
#define decorate_member(w, ...) \
    spv_emit(&(w)->m, SECTION_DECORATIONS, SpvOpMemberDecorate, WORDS(__VA_ARGS__))

/* types.c */
spv_id spv_integer(writer *w, uint32_t bits);
spv_id spv_type(writer *w, ir_type type);
spv_id spv_vector(writer *w, spv_id element, uint32_t count);
spv_id spv_pointer(writer *w, SpvStorageClass storage, spv_id pointee);
spv_id spv_constant(writer *w, ir_type type, int64_t value);
spv_id spv_global(writer *w, SpvStorageClass storage, spv_id type);
spv_id spv_specialised(writer *w, uint32_t number, uint32_t otherwise);
spv_id spv_builtin(writer *w, SpvBuiltIn which, uint32_t components);

static inline spv_id spv_u32(writer *w, int64_t value)
{
    return spv_constant(w, IR_I32, value);
}

static inline spv_id spv_operand(const writer *w, const ir_inst *inst, int index)
{
    return w->values[inst->args[index]->id];
}

/* For an access that other lanes must see across a barrier. */
static inline uint32_t spv_access_mask(const writer *w)
{
    return w->has_matrices ? SpvMemoryAccessNonPrivatePointerMask : SpvMemoryAccessMaskNone;
}

/* control.c */
void spv_write_block(writer *w, const ir_block *block);

typedef struct {
    spv_id from, merge;
} spv_guard;

/* What is written between the two runs only if the condition holds. Gives `value` then, and else zero. */
spv_guard spv_begin_guard(writer *w, spv_id condition);
spv_id spv_end_guard(writer *w, spv_guard guard, spv_id type, spv_id value);

typedef struct {
    spv_id counter, type; /* the number of the turn, if a type was asked for */
    spv_id header, latch, merge, next;
} spv_loop;

/* A loop's test is written between the first two, and its body between the last two. */
spv_loop spv_begin_loop(writer *w, spv_id counter_type, SpvLoopControlMask control);
void spv_loop_while(writer *w, const spv_loop *loop, spv_id condition);
void spv_end_loop(writer *w, const spv_loop *loop);
spv_id spv_local(writer *w, spv_id type);

/* disguises.c */
spv_id spv_hidden_zero(writer *w);
/* x, with nothing to show the driver where it came from. */
spv_id spv_hide_origin(writer *w, spv_id type, spv_id x);
/* spv_operand for a pure instruction. */
spv_id spv_disguised_operand(writer *w, const ir_inst *inst, int i);

/* arithmetic.c */
spv_id spv_mask_one_half(writer *w, spv_id x, int64_t mask);
spv_id spv_write_arithmetic(writer *w, const ir_inst *inst);

/* memory.c */
spv_id spv_argument_word(writer *w, spv_id index);
spv_id spv_write_tiling(writer *w, const ir_inst *inst);
spv_id spv_write_access(writer *w, const ir_inst *inst);
spv_id spv_write_atomic(writer *w, const ir_inst *inst, spv_id pointer);
/* A pointer to the `element` at a 64-bit address. */
spv_id spv_pointer_at(writer *w, spv_id address, spv_id element, memory_kind kind);
spv_id spv_join_words(writer *w, spv_id low, spv_id high);

/* The low (0) or high (1) word of the argument that stands for an access's pointer. */
spv_id spv_pointer_word(writer *w, const ir_inst *access, uint32_t half);
memory_kind spv_memory_kind(const ir_slot *slot);
/* A struct of one member, which is what promises about memory are made on. */
spv_id spv_block_of(writer *w, spv_id member, memory_kind kind);

spv_id spv_global_address(writer *w, const ir_inst *access);

/* prefetch.c */
void spv_write_prefetch(writer *w, const ir_inst *inst);
void spv_await_prefetches(writer *w);

/* shared.c */
spv_id spv_shared_word(writer *w, const ir_slot *pool, spv_id index);
spv_id spv_write_shared_access(writer *w, const ir_inst *access, spv_id type);

/* matrices.c */
spv_id spv_declare_fragments(writer *w, const ir_var *var);
spv_id spv_write_matrix(writer *w, const ir_inst *inst);

/* bindings.c */
spv_id spv_declare_binding(writer *w, SpvStorageClass storage, spv_id type, uint32_t binding);
spv_id spv_bound_pointer(writer *w, const ir_inst *access, spv_id type);
spv_id spv_bound_tiling_word(writer *w, spv_id start, spv_id offset);
spv_id spv_fetch_texel(writer *w, const ir_inst *load, spv_id type);

/* loop_probe.c */
void spv_write_loop_probe(writer *w);

#endif
