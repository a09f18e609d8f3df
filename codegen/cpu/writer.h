/* Tile IR to LLVM's vector IR.

   Outside a vector loop all is scalar. Inside, a uniform value is still a scalar, a linear one is known by
   its first lane, and only a varying one is a vector. Branches that the lanes part ways at become masks; code
   under a mask runs only if some lane is active, so what is uniform there may run as it stands. */
#ifndef KILN_CPU_WRITER_H
#define KILN_CPU_WRITER_H

#include "codegen/cpu/cpu.h"
#include "codegen/llvm/lowering.h"

enum { CACHE_LINE = 64, WORTH_ALIGNING = 256 /* turns */ };

/* A conjunction. NULL stands for true. */
typedef struct {
    LLVMValueRef uniform, lanes;
} cpu_mask;

typedef struct {
    int64_t lines;
    LLVMValueRef entries;
} cpu_trail;

/* The part of a product's trail that one load leaves. */
typedef struct {
    const ir_inst *product;
    int64_t first, lines;
    LLVMValueRef used, start,
        step; /* variables: the entries so far; the load's first address; how that moves */
} cpu_stretch;

typedef struct {
    llvm_lowering *l;
    LLVMBuilderRef b;
    LLVMValueRef block[3];
    LLVMValueRef zeros, sink; /* where an access goes whose mask is false */

    turn_analysis turns;       /* its `each` is the vector loop, or NULL */
    LLVMValueRef wide_turn;    /* its index, as an i64 */
    int width;                 /* of the body that is being written */
    LLVMValueRef active;       /* its lanes that run, or NULL for all */
    LLVMValueRef *vectors;     /* by instruction id: a varying value; or an accumulation's register */
    LLVMValueRef *known;       /* likewise: the constant that a comparison is throughout this body, or NULL */
    LLVMValueRef *active_when; /* by variable id: `active` at its declaration */

    LLVMValueRef read_ahead; /* holds the address to prefetch next */
    int loaded_bytes;        /* of the widest element loaded so far */
    bool *revisited;         /* by slot id: it is worth keeping in the caches */
    bool *by_block;          /* by instruction id: it may differ from block to block */
    bool streams;
    cpu_trail *trails;      /* by a product's id */
    cpu_stretch *stretches; /* by a load's */
} cpu_writer;

/* Statements (statements.c). */
void cpu_write_kernel(llvm_lowering *l);
void cpu_write_block(cpu_writer *w, const ir_block *block);
void cpu_write_instruction(cpu_writer *w, const ir_inst *inst);
/* Runs an instruction as a scalar for each lane of a mask, which may be NULL. Returns the results, else 0. */
LLVMValueRef cpu_turn_by_turn(cpu_writer *w, const ir_inst *inst, LLVMValueRef lanes);

/* for (index = first; index < end; index += step), unsigned. With no end, the body must leave by itself. */
typedef struct {
    LLVMValueRef index;
    LLVMBasicBlockRef head, after;
} cpu_loop;
cpu_loop cpu_begin_loop(cpu_writer *w, LLVMValueRef first, LLVMValueRef end);
void cpu_continue_loop(cpu_writer *w, const cpu_loop *loop, LLVMValueRef step);
void cpu_end_loop(cpu_writer *w, const cpu_loop *loop, int64_t step);

/* if (condition) { ... cpu_else ... }, where both arms may give a value. */
typedef struct {
    LLVMBasicBlockRef otherwise, after, ends[2];
    LLVMValueRef values[2];
} cpu_branch;
cpu_branch cpu_if(cpu_writer *w, LLVMValueRef condition, bool likely);
void cpu_likely(cpu_writer *w, LLVMValueRef jump);
void cpu_else(cpu_writer *w, cpu_branch *branch, LLVMValueRef value);
LLVMValueRef cpu_end_if(cpu_writer *w, cpu_branch *branch, LLVMValueRef value);

/* Vector loops and scans (loops.c). */
void cpu_write_vector_loop(cpu_writer *w, const ir_inst *each);
void cpu_write_accumulation(cpu_writer *w, const ir_inst *inst);
LLVMValueRef cpu_write_scan(cpu_writer *w, const ir_inst *inst);

/* An MMA (products.c). */
void cpu_write_product(cpu_writer *w, const ir_inst *mma);

/* Slots and variables (memory.c). */
LLVMValueRef cpu_allocate(cpu_writer *w, LLVMTypeRef type);
void cpu_declare(cpu_writer *w, const ir_var *var);
LLVMTypeRef cpu_cell_type(const cpu_writer *w, const ir_var *var);
LLVMValueRef cpu_read(cpu_writer *w, const ir_inst *access);
void cpu_write(cpu_writer *w, const ir_inst *access, LLVMValueRef value);
LLVMValueRef cpu_atomic(cpu_writer *w, const ir_inst *inst);

/* Prefetches and streaming stores (caches.c), for accesses to neighbours that have no mask. */
void cpu_prepare_caches(cpu_writer *w);
void cpu_prefetch(cpu_writer *w, LLVMValueRef address, int bytes);
void cpu_note_load(cpu_writer *w, const ir_inst *load, LLVMValueRef address);
void cpu_read_ahead(cpu_writer *w);
bool cpu_may_stream(const cpu_writer *w, const ir_inst *store, int width);
/* How many turns to take before the store starts a line; 0 if that is of no use with `left` turns to go. */
LLVMValueRef cpu_turns_to_line(cpu_writer *w, const ir_inst *store, LLVMValueRef left);
/* Returns whether it made the store. */
bool cpu_store_lines(cpu_writer *w, const ir_inst *store, LLVMValueRef address, LLVMValueRef data);
void cpu_finish_caches(cpu_writer *w);

/* Prefetches for a product's next turn (trails.c). */
void cpu_prepare_trails(cpu_writer *w);
void cpu_begin_trails(cpu_writer *w); /* of a block */
/* Returns whether the load has a trail. */
bool cpu_leave_trail(cpu_writer *w, const ir_inst *load, LLVMValueRef address, int bytes);
void cpu_follow_trail(cpu_writer *w, const ir_inst *product, LLVMValueRef line);
void cpu_end_trails(cpu_writer *w, const ir_inst *product); /* of a turn */

/* Values and masks (values.c). */
LLVMValueRef cpu_vector(cpu_writer *w, const ir_inst *value);
LLVMValueRef cpu_splat(cpu_writer *w, LLVMValueRef scalar, int width);
/* first, first + step, ... */
LLVMValueRef cpu_ramp(LLVMTypeRef element, int width, int64_t first, int64_t step);
/* Lanes first, first + step, ... of x followed by y, which may be NULL. */
LLVMValueRef cpu_shuffle(cpu_writer *w, LLVMValueRef x, LLVMValueRef y, int width, int first, int step);
LLVMValueRef cpu_and(cpu_writer *w, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef cpu_any(cpu_writer *w, LLVMValueRef lanes);
LLVMValueRef cpu_all(cpu_writer *w, LLVMValueRef lanes);
/* That a condition is `wanted`. */
cpu_mask cpu_mask_of(cpu_writer *w, const ir_inst *condition, bool wanted);
/* That a linear value does not wrap between the first lane and the last, as a signed or an unsigned number.
 */
LLVMValueRef cpu_stays_in_order(cpu_writer *w, const ir_inst *value, bool has_sign);
/* That a value's stride really holds in this vector; NULL if it always does. */
LLVMValueRef cpu_stride_holds(cpu_writer *w, const ir_inst *value);

/* Arithmetic on scalars and vectors alike (arithmetic.c). The operands end with NULL. */
LLVMValueRef cpu_arithmetic(cpu_writer *w, const ir_inst *inst, LLVMValueRef *x);
LLVMValueRef cpu_combine(cpu_writer *w, ir_combine kind, kiln_dtype element, LLVMValueRef x, LLVMValueRef y);

/* Makes an object file into code that runs wherever it is copied (link.c). Returns NULL or what went wrong.
 */
const char *cpu_link(blob object, kiln_arena *arena, blob *image);

static inline bool cpu_has(const cpu_writer *w, uint64_t features)
{
    return w->l->profile->features & features;
}

static inline LLVMValueRef cpu_scalar(const cpu_writer *w, const ir_inst *value)
{
    return w->known[value->id] ?: w->l->values[value->id];
}

static inline int cpu_width_of(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

/* An access that promises no alignment. */
static inline LLVMValueRef cpu_unaligned(LLVMValueRef access)
{
    LLVMSetAlignment(access, 1);
    return access;
}

#endif
