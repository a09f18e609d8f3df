/* A CPU's pipeline: while a product runs, the next turn's factors come into the cache.

   The loads that precede a product in a loop leave a *trail*, with an entry for each line that they read. An
   entry is the line's address, moved on by as much as the load's first address moved since the last turn. The
   micro-kernel prefetches those, one in each of a few of its steps. A wrong guess costs only time. */
#include "codegen/cpu/writer.h"

enum { MOST_LINES = 8192 };

/* The product that next follows a load in the body of a loop, or NULL. `elements` gets how many the load may
   read in a turn of that loop. */
static const ir_inst *product_after(const ir_inst *load, int64_t *elements)
{
    const ir_inst *outer = load;
    *elements = 1;
    while (outer->parent->owner &&
           (outer->parent->owner->op == IR_EACH || outer->parent->owner->op == IR_IF)) {
        outer = outer->parent->owner;
        if (outer->op == IR_EACH)
            *elements = min64(*elements * min64(max64(outer->args[0]->high, 0), INT32_MAX), INT32_MAX);
    }
    if (!outer->parent->owner || outer->parent->owner->op != IR_FOR)
        return NULL;
    while (outer && outer->op != IR_MMA)
        outer = outer->next;
    return outer;
}

/* Lengthens the trail of the product that `inst` feeds. The result has no product if it leaves no trail. */
static cpu_stretch claim_stretch(cpu_trail *trails, const ir_inst *inst)
{
    int64_t elements;
    const ir_inst *product = inst->op == IR_LOAD ? product_after(inst, &elements) : NULL;
    const int64_t lines = product ? elements * ir_element_bytes(inst->element) / CACHE_LINE : 0;
    if (!lines || trails[product->id].lines + lines > MOST_LINES)
        return (cpu_stretch){ 0 };
    trails[product->id].lines += lines;
    return (cpu_stretch){ product, trails[product->id].lines - lines, lines };
}

int64_t trail_bytes(const ir_kernel *kernel)
{
    cpu_trail *trails = NEW(kernel->arena, cpu_trail, kernel->inst_count);
    int64_t lines = 0;
    ir_each_nested(inst, kernel->body)
        lines += claim_stretch(trails, inst).lines;
    return lines * (int64_t)sizeof(uint64_t);
}

static LLVMValueRef new_word(cpu_writer *w)
{
    LLVMValueRef word = cpu_allocate(w, w->l->i64);
    LLVMBuildStore(w->b, LLVMConstNull(w->l->i64), word);
    return word;
}

void cpu_prepare_trails(cpu_writer *w)
{
    const ir_kernel *kernel = w->l->kernel;
    w->trails = NEW(kernel->arena, cpu_trail, kernel->inst_count);
    w->stretches = NEW(kernel->arena, cpu_stretch, kernel->inst_count);
    ir_each_nested(inst, kernel->body) {
        cpu_trail *own = &w->trails[inst->id];
        cpu_stretch *s = &w->stretches[inst->id];
        if ((*s = claim_stretch(w->trails, inst)).product) {
            s->used = new_word(w);
            s->start = new_word(w);
            s->step = new_word(w);
        } else if (own->lines) {
            own->entries = cpu_allocate(w, LLVMArrayType2(w->l->i64, (uint64_t)own->lines));
            cpu_loop line = cpu_begin_loop(w, LLVMConstNull(w->l->i64), llvm_integer(w->l->i64, own->lines));
            LLVMBuildStore(w->b, LLVMBuildPtrToInt(w->b, w->zeros, w->l->i64, ""),
                           LLVMBuildGEP2(w->b, w->l->i64, own->entries, &line.index, 1, ""));
            cpu_end_loop(w, &line, 1);
        }
    }
}

void cpu_begin_trails(cpu_writer *w)
{
    ir_each_nested(inst, w->l->kernel->body)
        if (w->stretches[inst->id].product)
            LLVMBuildStore(w->b, LLVMConstNull(w->l->i64), w->stretches[inst->id].start);
}

bool cpu_leave_trail(cpu_writer *w, const ir_inst *load, LLVMValueRef address, int bytes)
{
    const cpu_stretch *t = &w->stretches[load->id];
    const int lines = bytes / CACHE_LINE;
    if (!t->product || !lines || lines > t->lines)
        return false;
    LLVMBuilderRef b = w->b;
    LLVMTypeRef i64 = w->l->i64;
    LLVMValueRef here = LLVMBuildPtrToInt(b, address, i64, ""), used = LLVMBuildLoad2(b, i64, t->used, "");
    cpu_branch first = cpu_if(w, LLVMBuildIsNull(b, used, ""), false);
    LLVMValueRef before = LLVMBuildLoad2(b, i64, t->start, "");
    LLVMBuildStore(b,
                   LLVMBuildSelect(b, LLVMBuildIsNull(b, before, ""), LLVMBuildLoad2(b, i64, t->step, ""),
                                   LLVMBuildSub(b, here, before, ""), ""),
                   t->step);
    LLVMBuildStore(b, here, t->start);
    cpu_else(w, &first, NULL);
    cpu_end_if(w, &first, NULL);

    LLVMValueRef next = LLVMBuildAdd(b, here, LLVMBuildLoad2(b, i64, t->step, ""), "");
    LLVMValueRef place = llvm_intrinsic(w->l, "umin", used, llvm_integer(i64, t->lines - lines));
    for (int line = 0; line < lines; line++) {
        LLVMValueRef index = LLVMBuildAdd(b, place, llvm_integer(i64, t->first + line), "");
        LLVMBuildStore(b, LLVMBuildAdd(b, next, llvm_integer(i64, line * CACHE_LINE), ""),
                       LLVMBuildGEP2(b, i64, w->trails[t->product->id].entries, &index, 1, ""));
    }
    LLVMBuildStore(b, LLVMBuildAdd(b, used, llvm_integer(i64, lines), ""), t->used);
    return true;
}

void cpu_follow_trail(cpu_writer *w, const ir_inst *product, LLVMValueRef line)
{
    LLVMValueRef entry = LLVMBuildGEP2(w->b, w->l->i64, w->trails[product->id].entries, &line, 1, "");
    cpu_prefetch(w, LLVMBuildLoad2(w->b, LLVMTypeOf(w->zeros), entry, ""), CACHE_LINE);
}

void cpu_end_trails(cpu_writer *w, const ir_inst *product)
{
    ir_each_nested(inst, product->parent)
        if (w->stretches[inst->id].product == product)
            LLVMBuildStore(w->b, LLVMConstNull(w->l->i64), w->stretches[inst->id].used);
}
