/* Calls. A helper is expanded in place; a maths function is an instruction, or a helper in <kiln/dsl/math.h>.
 */
#include "dsl/translator.h"

#include <string.h>

static const struct {
    const char *name;
    ir_op op;
    kiln_dtype takes, gives;
} instructions[] = {
    { "fabsf", IR_FABS, KILN_F32, KILN_F32 },
    { "floorf", IR_FLOOR, KILN_F32, KILN_F32 },
    { "ceilf", IR_CEIL, KILN_F32, KILN_F32 },
    { "truncf", IR_FTRUNC, KILN_F32, KILN_F32 },
    { "rintf", IR_RINT, KILN_F32, KILN_F32 },
    { "nearbyintf", IR_RINT, KILN_F32, KILN_F32 },
    { "fminf", IR_FMIN, KILN_F32, KILN_F32 },
    { "fmaxf", IR_FMAX, KILN_F32, KILN_F32 },
    { "fmaf", IR_FMA, KILN_F32, KILN_F32 },
    { "popcount", IR_POPCOUNT, KILN_U32, KILN_I32 },
    { "clz", IR_CLZ, KILN_U32, KILN_I32 },
    { "kiln_marker_sqrt", IR_SQRT, KILN_F32, KILN_F32 },
    { "kiln_marker_rsqrt", IR_RSQRT, KILN_F32, KILN_F32 },
    { "kiln_marker_exp2", IR_EXP2, KILN_F32, KILN_F32 },
    { "kiln_mulhi32", IR_UMULHI, KILN_U32, KILN_U32 },
    { "kiln_mulhi64", IR_UMULHI, KILN_U64, KILN_U64 },
    { "kiln_float_bits", IR_BITCAST, KILN_F32, KILN_U32 },
    { "kiln_bits_float", IR_BITCAST, KILN_U32, KILN_F32 },
};

static const place *instruction(translator *t, const node *n, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        int count = ir_ops[instructions[i].op].operands;
        if (strcmp(instructions[i].name, name) != 0 || (int)n->kids.count != 1 + count)
            continue;
        ir_inst *args[3];
        for (int a = 0; a < count; a++)
            args[a] = expression_as(t, n->kids.at[1 + a], instructions[i].takes);
        ir_inst model = { .op = instructions[i].op, .type = ir_type_of(instructions[i].gives) };
        return value_place(t, instructions[i].gives, ir_build(t->b, &model, count, args));
    }
    return NULL;
}

/* An argument as it was before C promoted it to double. */
const place *variadic_argument(translator *t, const node *n)
{
    double constant;
    if (dtype_of(type_of(n)) != KILN_F64)
        return expression(t, n);
    if (is_implicit_cast(n) && dtype_of(type_of(n->kids.at[0])) != KILN_F64)
        return expression(t, n->kids.at[0]);
    return constant_real(n, &constant) ? value_place(t, KILN_F32, ir_f32(t->b, (float)constant))
                                       : expression(t, n);
}

uint32_t parameters_of(translator *t, const node *function, node ***parameters)
{
    uint32_t count = 0;
    *parameters = NEW(t->arena, node *, function->kids.count);
    for (uint32_t i = 0; i < function->kids.count; i++)
        if (function->kids.at[i]->kind == CXCursor_ParmDecl)
            (*parameters)[count++] = function->kids.at[i];
    return count;
}

static const ctype *parameter_type(translator *t, const node *parameter)
{
    CXType type = type_of(parameter);
    bool decays = clang_getArrayElementType(type).kind != CXType_Invalid || type.kind == CXType_FunctionProto;
    return decays ? &pointer_type : static_type(t, parameter, type);
}

static bool returns_early(const node *body)
{
    for (uint32_t i = 0; i < body->kids.count; i++)
        if (body->kids.at[i]->jumps && body->kids.at[i]->kind != CXCursor_ReturnStmt)
            return true;
    return false;
}

const place *expand_function(translator *t, const node *site, const node *function,
                             const place *const *arguments)
{
    node **parameters;
    uint32_t count = parameters_of(t, function, &parameters);
    const binding *bindings = t->bindings;
    call_site here = { site, function, t->u->calls };
    t->u->calls = &here;
    t->bindings = NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (arguments[i]->kind == PLACE_TILING && !site)
            bind_name(t, parameters[i], arguments[i]);
        else
            declare(t, parameters[i], arguments[i]->type, arguments[i]);
        if (site && arguments[i]->kind == PLACE_POINTER)
            check_parameter_extents(t, parameters[i], site->kids.at[1 + i], arguments[i]);
    }

    const node *body = last_kid(function);
    const ctype *type = static_type(t, function, clang_getCursorResultType(function->cursor));
    scope s;
    open_scope(t, &s, SCOPE_FUNCTION, returns_early(body));
    s.result_type = type;
    s.result = s.left && type->kind != TYPE_VOID ? new_variable(t, function, "result", type) : &nothing;
    statement(t, body);
    close_scope(t);
    t->u->calls = here.outer;
    t->bindings = bindings;
    return snapshot(t, site, s.result, type);
}

static const place *call_helper(translator *t, const node *n, const node *function)
{
    for (const call_site *site = t->u->calls; site; site = site->outer)
        if (site->function == function)
            fail(t->u, n, "a kernel cannot recurse; write a loop");
    node **parameters;
    uint32_t count = parameters_of(t, function, &parameters);
    if (count != n->kids.count - 1)
        fail(t->u, n, "a kernel cannot call a function with a varying number of arguments");
    const place **arguments = NEW(t->arena, const place *, count);
    for (uint32_t i = 0; i < count; i++) {
        const node *argument = n->kids.at[1 + i];
        arguments[i] = snapshot(t, argument, expression(t, argument), parameter_type(t, parameters[i]));
    }
    return expand_function(t, n, function, arguments);
}

static _Noreturn void refuse_call(translator *t, const node *n, const char *name)
{
    if (dtype_of(type_of(n)) == KILN_F64)
        fail(t->u, n, "%s works in double, which a kernel cannot use; call %sf", name, name);
    fail(t->u, n,
         "a kernel cannot call %s, which has no body here; it can call static helpers and the functions of "
         "<kiln/dsl/math.h>",
         name);
}

const place *call(translator *t, const node *n)
{
    const node *callee = bare(n->kids.at[0]);
    if (callee->kind != CXCursor_DeclRefExpr ||
        clang_getCursorKind(clang_getCursorReferenced(callee->cursor)) != CXCursor_FunctionDecl) {
        const place *chosen = expression(t, callee);
        if (chosen->kind != PLACE_CONSTANT)
            fail(t->u, n, "the function to call must be known when the kernel is compiled");
        callee = chosen->syntax;
    }
    CXCursor definition = clang_getCursorDefinition(clang_getCursorReferenced(callee->cursor));
    if (!clang_Cursor_isNull(definition))
        return call_helper(t, n, tree_of(t->u, definition));

    const char *name = name_of(t->u, callee), *prefix = "__builtin_";
    bool is_builtin = strncmp(name, prefix, strlen(prefix)) == 0;
    const char *plain = is_builtin ? name + strlen(prefix) : name;
    const place *result = primitive(t, n, name);
    if (!result)
        result = instruction(t, n, plain);
    if (result)
        return result;
    const node *own = find_top_level(t->u, must_format(t->arena, "kiln_math_%s", plain));
    if (own)
        return call_helper(t, n, own);
    double constant;
    bool takes_no_number = n->kids.count == 1 || (n->kids.count == 2 && !dtype_of(type_of(n->kids.at[1])));
    if (is_builtin && takes_no_number && dtype_of(type_of(n)) == KILN_F32 && constant_real(n, &constant))
        return value_place(t, KILN_F32, ir_f32(t->b, (float)constant)); /* INFINITY and NAN */
    refuse_call(t, n, name);
}
