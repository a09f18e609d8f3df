/* Places the shared tiles in one pool of words. Tiles that are never live together share their words. */
#include "codegen/passes/passes.h"

enum { ALIGNMENT_WORDS = 4 };

typedef struct {
    ir_var *var;
    const ir_block *scope;
    int first, last; /* ids of the statements of its own block that use it, so that a loop counts whole */
    int64_t words;
} lifetime;

static int64_t first_fit(const lifetime *all, const lifetime *next)
{
    int64_t offset = 0;
    for (const lifetime *other = all; other < next;) {
        bool collides = other->var && other->first <= next->last && next->first <= other->last &&
                        other->var->shared_offset < offset + next->words &&
                        offset < other->var->shared_offset + other->words;
        if (collides)
            offset = other->var->shared_offset + other->words;
        other = collides ? all : other + 1;
    }
    return offset;
}

void allocate_shared(ir_kernel *kernel, const lowering_options *options)
{
    (void)options;
    ir_number(kernel);
    lifetime *lifetimes = NEW(kernel->arena, lifetime, kernel->var_count);
    ir_each_nested(inst, kernel->body) {
        if (!inst->var || !inst->var->shared)
            continue;
        lifetime *life = &lifetimes[inst->var->id];
        if (inst->op == IR_VAR) {
            int64_t words = ir_var_elements(inst->var) * shared_words_of(inst->var->element);
            *life = (lifetime){ inst->var, inst->parent, INT32_MAX, -1,
                                ceil_div(words, ALIGNMENT_WORDS) * ALIGNMENT_WORDS };
            continue;
        }
        const ir_inst *statement = inst;
        while (statement->parent != life->scope)
            statement = statement->parent->owner;
        life->first = (int)min64(life->first, statement->id);
        life->last = statement->last_id;
    }

    ir_slot *pool =
        ir_add_slot(kernel, (ir_slot){ .abi.name = "shared", .shared = true, .shared_element = KILN_U32 });
    for (lifetime *life = lifetimes; life < lifetimes + kernel->var_count; life++)
        if (life->var) {
            life->var->shared_offset = first_fit(lifetimes, life);
            pool->shared_count = max64(pool->shared_count, life->var->shared_offset + life->words);
        }
}
