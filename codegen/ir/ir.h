/* Kiln's IR: a tree of instructions in SSA form, with structured control flow and no jumps.

   A value is visible in the rest of its block and in the blocks nested there. What must outlive a block, or
   change from turn to turn, goes through a variable. One set of data structures serves two stages:

   Tile IR describes a block. Parallelism is in EACH and the whole-tile operations; variables declared outside
   any EACH are the block's, and arrays among them are its tiles.
   Lane IR describes a lane. Variables are the lane's own and have at most one axis, shared memory is a slot,
   and barriers and shuffles are explicit. A back end only spells it.

   Values are bool, i32, i64 or f32. A narrower element is held in an i32: integers extended by their sign,
   f16 and bf16 as their bits. */
#ifndef KILN_IR_H
#define KILN_IR_H

#include "codegen/ir/matrix_units.h"
#include "codegen/support.h"
#include "tiling/manifest.h"

#include <stdio.h>

enum { IR_MAX_RANK = 6, WARP_GROUP_LANES = 128 };

typedef enum { IR_VOID, IR_BOOL, IR_I32, IR_I64, IR_F32 } ir_type;

enum {
    OP_PURE = 1 << 0,   /* depends on its operands alone */
    OP_COSTLY = 1 << 1, /* pure, but never run ahead of its condition */
    OP_COMMUTES = 1 << 2,
    OP_COMPARES = 1 << 3,
    OP_CONVERTS = 1 << 4,
    OP_EFFECT = 1 << 5, /* stays even if nothing uses it */
    OP_TILE = 1 << 6,   /* tile IR only */
    OP_LANE = 1 << 7,   /* lane IR only */
};

typedef enum {
#define OP(id, name, operands, blocks, traits) IR_##id,
#include "codegen/ir/ops.def"
#undef OP
    IR_OP_COUNT
} ir_op;

typedef struct {
    const char *name;
    int operands, blocks;
    unsigned traits;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

/* The operands of LOAD, STORE and ATOMIC. The pointer is a number within the slot, the same in every lane. */
enum { IR_ARG_POINTER, IR_ARG_OFFSET, IR_ARG_MASK, IR_ARG_VALUE, IR_ARG_EXPECTED };

/* The imm of BARRIER: it also orders global memory; or, only where there are warp groups, it shows what the
   lanes wrote to wgmma and to bulk copies, which reach shared memory by a path of their own. */
enum { IR_ALSO_GLOBAL = 1, IR_FOR_UNITS = 2 };

/* The operands of BULK_COPY: where it writes, the phase that counts its bytes, and the origin, innermost
 * first. */
enum { IR_BULK_WORD, IR_BULK_PHASE, IR_BULK_ORIGIN };

/* The imm of GRID: this block's number among those that were really launched, and how many they are. */
enum { IR_GRID_OWN = 3, IR_GRID_RESIDENT };

/* The imm of a SELECT that gives one of two floats, or a NaN if either is one, and may give either zero. */
enum { IR_LESSER = 1, IR_GREATER };

/* The imm of MMA and MATRIX_MULTIPLY. */
enum {
    IR_TRANS_A = 1, /* its axes are swapped */
    IR_TRANS_B = 2,
    IR_UNSIGNED_A = 4,
    IR_UNSIGNED_B = 8,
    IR_MMA_LAGS = 16, /* it may run until the end of its next turn, or an MMA_FINISH */
};

/* The imm of a cooperative MATRIX_LOAD, and of MATRIX_SYNC. */
enum { IR_COLUMN_MAJOR = 1, IR_SECOND_FACTOR = 2 };
enum { IR_SYNC_START = -1, IR_SYNC_NOTHING = -2, IR_SYNC_DRAIN = -3 };

/* The imm of a BATON. */
enum { IR_BATON_FIRST, IR_BATON_TAKE, IR_BATON_PASS, IR_BATON_LAST };

/* How ATOMIC and REDUCE combine values. The element type gives the sign. */
typedef enum {
    IR_COMBINE_ADD,
    IR_COMBINE_MIN,
    IR_COMBINE_MAX,
    IR_COMBINE_AND,
    IR_COMBINE_OR,
    IR_COMBINE_XOR,
    IR_COMBINE_EXCHANGE,
    IR_COMBINE_COMPARE_EXCHANGE,
} ir_combine;

typedef struct {
    const char *file;
    int line, column;
} ir_position;

typedef struct ir_inst ir_inst;

/* Memory outside the lane: a kernel argument, or shared memory. */
typedef struct ir_slot {
    manifest_slot abi;
    int first_pointer;       /* its place in kiln_kernel_args.pointers, once the kernel is finished */
    struct ir_slot *aliases; /* the slot whose memory it may share */
    kiln_dtype element;      /* as declared; KILN_NO_TYPE for the status and for further inputs */
    bool wants_texels;
    bool shared;
    int64_t shared_count; /* in 32-bit words */
    bool coherent;        /* one lane may read what another wrote, across a barrier */
    int id;               /* its index in ir_kernel.slots */
} ir_slot;

/* How the indices along one axis are dealt out. A lane holds `run` neighbours, the next run goes to the next
   of 2^lane_bits lanes, and then it starts over; those lanes differ in the bits of their id from lane_shift
   up. Lanes that differ only in bits which no axis uses hold the same elements.

   A matrix unit's sums have a second field of the lane id: after every `group_stride` indices the turn passes
   to the next of 2^group_bits subgroups. Such an axis is a whole number of rounds long. */
typedef struct {
    int64_t extent; /* 0 if known only at run time */
    int run, lane_shift, lane_bits;
    bool of_tiles; /* some tile in registers has this axis, so a loop along it must be unrolled */
    bool of_block; /* false for an EACH that a lane runs by itself, within one turn of another */
    int group_shift, group_bits, group_stride;
    bool twisted; /* bits 0 and 2 of the first field change places */
} ir_layout;

typedef struct {
    const char *name;
    kiln_dtype element;
    int rank;
    int64_t extents[IR_MAX_RANK];
    const ir_inst *turn; /* the EACH that it is declared in; NULL for the block's own */
    /* A tile of REDUCE, SCAN or MMA: only ever indexed by the turns of a nest of its own shape. */
    bool pinned;
    const matrix_unit *fragments; /* it is held in this unit's opaque form, and no GET or SET reaches it */
    /* After the layout pass, a tile is in shared memory or has a layout for each axis. An earlier pass may
       settle either. */
    bool shared;
    const ir_layout *axes[IR_MAX_RANK];
    /* Its form in shared memory; see passes/shared_tiles.c. */
    int64_t shared_offset; /* in 32-bit words */
    bool placed;           /* that is settled, within the kernel's reserved_words */
    bool is_room;          /* each subgroup keeps to its own equal share of the rows; see MMA_PROBE */
    bool packed;           /* narrow elements share words; for a pinned tile, also in registers */
    int64_t pitch;         /* in elements; 0 for the last extent */
    int swizzle;           /* in bytes; 0 for none */
    int id;                /* dense within the kernel, after ir_number */
} ir_var;

typedef struct {
    ir_inst *first, *last;
    ir_inst *owner; /* NULL for the kernel's body */
} ir_block;

struct ir_inst {
    ir_op op;
    ir_type type;
    int arg_count;
    ir_inst **args;
    ir_block *blocks;
    int64_t imm;
    ir_slot *slot;
    ir_var *var, *source, *other;
    kiln_dtype element; /* of a memory access or a tiling field */
    ir_combine kind;
    const matrix_unit *unit;
    bool early;        /* an access for a later turn of a pipeline; for a BARRIER, see passes/overlap.c */
    bool of_halves;    /* a LOAD whose words are pairs of f16 */
    bool reads_zeros;  /* a masked LOAD that goes to the zeros behind the tiling data, not round a branch */
    bool background;   /* an early write that need not end until a COPY_WAIT */
    int width;         /* elements per access; in tile IR, how many neighbouring turns can share it */
    int64_t low, high; /* bounds on an integer, read as signed */
    bool varies;       /* it may differ between the turns of an EACH, or between lanes */
    const ir_layout *layout; /* of an EACH, after the layout pass */
    ir_position position;
    ir_block *parent;
    ir_inst *previous, *next;
    int id,
        last_id; /* after ir_number: its place in program order, and that of the last instruction inside */
};

typedef struct {
    ir_slot *slot;
    manifest_view abi;
} ir_view;

typedef struct {
    uint32_t offset;
    const char *name;
} ir_tiling_field;

typedef struct {
    kiln_arena *arena;
    const char *name;
    ir_block *body;
    bool lane_stage;
    int inst_count, var_count; /* after ir_number */
    KILN_LIST(ir_slot *) slots;
    int lanes;
    bool wants_producer;
    KILN_LIST(ir_view) views; /* it has a producer if it has any */
    int64_t reserved_words;   /* at the start of shared memory */
    int resident;             /* see manifest_build */
    uint32_t tiling_bytes;
    KILN_LIST(ir_tiling_field) tiling_fields; /* by rising offset, for messages */
    /* What the passes found out; the manifest's build is made from it. A TILING at a constant offset that
       lies wholly within tiling_inline_bytes is read from the arguments, and any other through the address.
     */
    KILN_LIST(manifest_fact) facts;
    manifest_words tiles;
    int pointer_count;
    uint32_t shared_bytes, tiling_inline_bytes;
    bool tiling_by_address;
    const char *refusal; /* set when the knobs do not suit the kernel or the target */
} ir_kernel;

#define ir_each(inst, block) for (ir_inst *inst = (block)->first; inst; inst = inst->next)
/* Every instruction in the block, however deep, in program order. */
#define ir_each_nested(inst, block) \
    for (ir_inst *inst = (block)->first; inst; inst = ir_following(inst, block))

ir_inst *ir_following(const ir_inst *inst, const ir_block *within);
void ir_append(ir_block *block, ir_inst *inst);
void ir_insert_before(ir_inst *place, ir_inst *inst);
void ir_remove(ir_inst *inst);
void ir_number(ir_kernel *kernel);

ir_slot *ir_add_slot(ir_kernel *kernel, ir_slot slot);
int64_t ir_var_elements(const ir_var *var);
/* The nearest EACH around an instruction, or NULL. */
ir_inst *ir_enclosing_each(const ir_inst *inst);
ir_inst *ir_enclosing_loop(const ir_inst *inst); /* of any kind, an EACH too; or NULL */

/* The variable that an instruction writes, or reads; or NULL. An MMA also reads `var` and `other`. */
ir_var *ir_var_written(const ir_inst *inst);
ir_var *ir_var_read(const ir_inst *inst);

ir_type ir_type_of(kiln_dtype element);
int ir_element_bytes(kiln_dtype element);
bool ir_is_signed(kiln_dtype element);
bool ir_is_float(kiln_dtype element);

static inline bool ir_has(const ir_inst *inst, unsigned traits)
{
    return ir_ops[inst->op].traits & traits;
}

static inline bool ir_is(const ir_inst *inst, int64_t constant)
{
    return inst->op == IR_CONST && inst->imm == constant;
}

static inline bool ir_within(const ir_inst *x, int64_t low, int64_t high)
{
    return x->low >= low && x->high <= high;
}

/* How many of an axis' elements a lane has room for. */
static inline int64_t ir_layout_registers(const ir_layout *axis)
{
    int64_t extent = axis->extent >> axis->group_bits;
    return axis->lane_bits ? ceil_div(extent, (int64_t)axis->run << axis->lane_bits) * axis->run : extent;
}

static inline int ir_layout_lane_mask(const ir_layout *axis)
{
    return ((1 << axis->lane_bits) - 1) << axis->lane_shift | ((1 << axis->group_bits) - 1)
                                                                  << axis->group_shift;
}

static inline int ir_launched_lanes(const ir_kernel *kernel)
{
    return kernel->lanes + (kernel->views.count ? WARP_GROUP_LANES : 0);
}

/* PHASE_* or BULK_COPY. */
static inline bool ir_uses_phase(const ir_inst *inst)
{
    return inst->op >= IR_PHASE_INIT && inst->op <= IR_BULK_COPY;
}

/* LOAD, STORE, ATOMIC or PREFETCH. */
static inline bool ir_is_access(const ir_inst *inst)
{
    return inst->op == IR_LOAD || inst->op == IR_STORE || inst->op == IR_ATOMIC || inst->op == IR_PREFETCH;
}

static inline bool ir_writes_slot(const ir_inst *inst)
{
    return inst->slot && ir_has(inst, OP_EFFECT) && inst->op != IR_PREFETCH;
}

/* Whether `inner` is `outer` or lies within it. Needs ir_number. */
static inline bool ir_contains(const ir_inst *outer, const ir_inst *inner)
{
    return outer->id <= inner->id && inner->id <= outer->last_id;
}

/* Prints the kernel. `complaint`, if any, goes under the instruction `culprit`. */
void ir_print(FILE *out, ir_kernel *kernel, const ir_inst *culprit, const char *complaint);
/* Returns NULL, or what is wrong and where. */
const char *ir_verify(ir_kernel *kernel, const ir_inst **culprit);

#endif
