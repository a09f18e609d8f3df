/* C's operators. Clang has already put the usual conversions into the tree. */
#include "dsl/translator.h"

typedef enum CXBinaryOperatorKind binary_kind;

static const struct {
    binary_kind plain, assigning;
    ir_op if_signed, if_unsigned, if_float;
} arithmetic_operators[] = {
    { CXBinaryOperator_Add, CXBinaryOperator_AddAssign, IR_ADD, IR_ADD, IR_FADD },
    { CXBinaryOperator_Sub, CXBinaryOperator_SubAssign, IR_SUB, IR_SUB, IR_FSUB },
    { CXBinaryOperator_Mul, CXBinaryOperator_MulAssign, IR_MUL, IR_MUL, IR_FMUL },
    { CXBinaryOperator_Div, CXBinaryOperator_DivAssign, IR_SDIV, IR_UDIV, IR_FDIV },
    { CXBinaryOperator_Rem, CXBinaryOperator_RemAssign, IR_SREM, IR_UREM },
    { CXBinaryOperator_And, CXBinaryOperator_AndAssign, IR_AND, IR_AND },
    { CXBinaryOperator_Or, CXBinaryOperator_OrAssign, IR_OR, IR_OR },
    { CXBinaryOperator_Xor, CXBinaryOperator_XorAssign, IR_XOR, IR_XOR },
    { CXBinaryOperator_Shl, CXBinaryOperator_ShlAssign, IR_SHL, IR_SHL },
    { CXBinaryOperator_Shr, CXBinaryOperator_ShrAssign, IR_ASHR, IR_LSHR },
};

static bool is_shift(binary_kind kind)
{
    return kind == CXBinaryOperator_Shl || kind == CXBinaryOperator_Shr ||
           kind == CXBinaryOperator_ShlAssign || kind == CXBinaryOperator_ShrAssign;
}

/* The type that arithmetic on such values is done in. */
static kiln_dtype promoted(kiln_dtype dtype)
{
    return ir_is_float(dtype) ? KILN_F32 : ir_element_bytes(dtype) < 4 ? KILN_I32 : dtype;
}

static const place *truth(translator *t, ir_inst *condition)
{
    return value_place(t, KILN_I32, ir_convert_as_c(t->b, condition, KILN_BOOL, KILN_I32));
}

static binary_kind binary_kind_of(const node *n)
{
    return n->kind == CXCursor_BinaryOperator || n->kind == CXCursor_CompoundAssignOperator
               ? clang_getCursorBinaryOperatorKind(n->cursor)
               : CXBinaryOperator_Invalid;
}

static const node *without_parentheses(const node *n)
{
    while (n->kind == CXCursor_ParenExpr)
        n = n->kids.at[0];
    return n;
}

static ir_inst *apply(translator *t, binary_kind kind, kiln_dtype dtype, ir_inst *x, ir_inst *y)
{
    size_t i = 0;
    while (arithmetic_operators[i].plain != kind && arithmetic_operators[i].assigning != kind)
        i++;
    if (is_shift(kind))
        y = ir_resize(t->b, IR_I32, y);
    return ir_binary(t->b,
                     dtype == KILN_F32     ? arithmetic_operators[i].if_float
                     : ir_is_signed(dtype) ? arithmetic_operators[i].if_signed
                                           : arithmetic_operators[i].if_unsigned,
                     x, y);
}

static ir_inst *arithmetic(translator *t, const node *n);

/* As in Clang, f16 and bf16 arithmetic stays in float until its result is used for something else. */
static ir_inst *operand(translator *t, const node *n, kiln_dtype dtype)
{
    const node *inner = without_parentheses(n);
    binary_kind kind = binary_kind_of(inner);
    if (dtype == KILN_F32 && kind >= CXBinaryOperator_Mul && kind <= CXBinaryOperator_Sub)
        return arithmetic(t, inner);
    if (dtype == KILN_F32 && inner->kind == CXCursor_UnaryOperator &&
        clang_getCursorUnaryOperatorKind(inner->cursor) == CXUnaryOperator_Minus)
        return ir_unary(t->b, IR_FNEG, operand(t, inner->kids.at[0], dtype));
    return expression_as(t, n, dtype);
}

/* A product and a sum within one expression fuse, as C allows. Nothing else ever does. */
static ir_inst *add_floats(translator *t, ir_inst *x, bool x_is_product, ir_inst *y, bool y_is_product,
                           bool subtract)
{
    ir_builder *b = t->b;
    if (x_is_product && x->op == IR_FMUL)
        return ir_build(b, &(ir_inst){ .op = IR_FMA, .type = IR_F32 },
                        IR_ARGS(x->args[0], x->args[1], subtract ? ir_unary(b, IR_FNEG, y) : y));
    if (y_is_product && y->op == IR_FMUL)
        return ir_build(b, &(ir_inst){ .op = IR_FMA, .type = IR_F32 },
                        IR_ARGS(subtract ? ir_unary(b, IR_FNEG, y->args[0]) : y->args[0], y->args[1], x));
    return ir_binary(b, subtract ? IR_FSUB : IR_FADD, x, y);
}

static bool is_product(const node *n)
{
    return binary_kind_of(without_parentheses(n)) == CXBinaryOperator_Mul;
}

static ir_inst *arithmetic(translator *t, const node *n)
{
    const node *left = n->kids.at[0], *right = n->kids.at[1];
    binary_kind kind = binary_kind_of(n);
    kiln_dtype dtype = promoted(dtype_of(type_of(n)));
    ir_inst *x = operand(t, left, dtype), *y = operand(t, right, is_shift(kind) ? KILN_I32 : dtype);
    if (dtype == KILN_F32 && (kind == CXBinaryOperator_Add || kind == CXBinaryOperator_Sub))
        return add_floats(t, x, is_product(left), y, is_product(right), kind == CXBinaryOperator_Sub);
    return apply(t, kind, dtype, x, y);
}

static ir_inst *compare(translator *t, binary_kind kind, kiln_dtype dtype, ir_inst *x, ir_inst *y)
{
    bool real = dtype == KILN_F32;
    ir_op less = real ? IR_FLT : ir_is_signed(dtype) ? IR_SLT : IR_ULT;
    switch (kind) {
    case CXBinaryOperator_EQ: return ir_binary(t->b, real ? IR_FEQ : IR_EQ, x, y);
    case CXBinaryOperator_NE: return ir_binary(t->b, real ? IR_FNE : IR_NE, x, y);
    case CXBinaryOperator_LT: return ir_binary(t->b, less, x, y);
    case CXBinaryOperator_GT: return ir_binary(t->b, less, y, x);
    case CXBinaryOperator_GE: return compare(t, CXBinaryOperator_LE, dtype, y, x);
    default:
        return real ? ir_binary(t->b, IR_FLE, x, y) : ir_unary(t->b, IR_NOT, ir_binary(t->b, less, y, x));
    }
}

static const place *moved(translator *t, const node *where, const node *typed, const place *pointer,
                          ir_inst *count, bool backwards)
{
    if (clang_getCanonicalType(clang_getPointeeType(type_of(typed))).kind == CXType_Void)
        fail(t->u, where, "cast this pointer to its element type before adding to it");
    if (backwards)
        count = ir_binary(t->b, IR_SUB, ir_const(t->b, IR_I64, 0), count);
    return pointer_plus(t, where, as_pointer(t, where, pointer), count);
}

static const place *pointer_operator(translator *t, const node *n, binary_kind kind)
{
    bool swapped = dtype_of(type_of(n->kids.at[0]));
    const node *first = n->kids.at[swapped], *second = n->kids.at[!swapped];
    const place *p = as_pointer(t, n, expression(t, first));
    if (dtype_of(type_of(second)))
        return moved(t, n, first, p, expression_as(t, second, KILN_I64), kind == CXBinaryOperator_Sub);

    const place *q = as_pointer(t, n, expression(t, second));
    if ((!p->target || !q->target) && (kind == CXBinaryOperator_EQ || kind == CXBinaryOperator_NE)) {
        ir_inst *set = read_as(t, n, p->target ? p : q, KILN_BOOL);
        return truth(t, kind == CXBinaryOperator_NE ? set : ir_unary(t->b, IR_NOT, set));
    }
    if (!same_target(p->target, q->target) || !p->value || !q->value)
        fail(t->u, n, "a kernel can only compare or subtract pointers into the same array");
    if (kind == CXBinaryOperator_Sub)
        return value_place(t, KILN_I64, ir_binary(t->b, IR_SUB, p->value, q->value));
    return truth(t, compare(t, kind, KILN_I64, p->value, q->value));
}

static const place *logical(translator *t, const node *n, bool is_and)
{
    ir_inst *left = expression_as(t, n->kids.at[0], KILN_BOOL);
    if (left->op == IR_CONST)
        return truth(t, left->imm == is_and ? expression_as(t, n->kids.at[1], KILN_BOOL) : left);
    ir_var *result = ir_declare(t->b, (ir_var){ .name = is_and ? "and" : "or", .element = KILN_BOOL });
    ir_set(t->b, result, NULL, ir_bool(t->b, !is_and));
    ir_begin(t->b, IR_IF, is_and ? left : ir_unary(t->b, IR_NOT, left));
    ir_set(t->b, result, NULL, expression_as(t, n->kids.at[1], KILN_BOOL));
    ir_end(t->b);
    return truth(t, ir_get(t->b, result, NULL));
}

static const place *store(translator *t, const node *n, const place *to, const place *from)
{
    const place *value = snapshot(t, n, from, to->type);
    assign(t, n->kids.at[0], to, value);
    return value;
}

static const place *compound_assignment(translator *t, const node *n, binary_kind kind)
{
    const node *left = n->kids.at[0], *right = n->kids.at[1];
    if (!dtype_of(type_of(left))) {
        ir_inst *count = expression_as(t, right, KILN_I64);
        const place *to = expression(t, left);
        return store(t, n, to, moved(t, n, left, to, count, kind == CXBinaryOperator_SubAssign));
    }
    kiln_dtype dtype = promoted(dtype_of(type_of(is_shift(kind) ? left : right)));
    ir_inst *y = operand(t, right, is_shift(kind) ? KILN_I32 : dtype);
    const place *to = expression(t, left);
    ir_inst *x = read_as(t, left, to, dtype);
    bool adds = kind == CXBinaryOperator_AddAssign || kind == CXBinaryOperator_SubAssign;
    ir_inst *result = dtype == KILN_F32 && adds
                          ? add_floats(t, x, false, y, is_product(right), kind == CXBinaryOperator_SubAssign)
                          : apply(t, kind, dtype, x, y);
    return store(t, n, to, value_place(t, dtype, result));
}

const place *binary_operator(translator *t, const node *n)
{
    const node *left = n->kids.at[0], *right = n->kids.at[1];
    binary_kind kind = binary_kind_of(n);
    if (n->kind == CXCursor_CompoundAssignOperator)
        return compound_assignment(t, n, kind);
    if (kind == CXBinaryOperator_Assign) {
        const place *from = expression(t, right);
        return store(t, n, expression(t, left), from);
    }
    if (kind == CXBinaryOperator_Comma) {
        expression(t, left);
        return expression(t, right);
    }
    if (kind == CXBinaryOperator_LAnd || kind == CXBinaryOperator_LOr)
        return logical(t, n, kind == CXBinaryOperator_LAnd);
    if (!dtype_of(type_of(left)) || !dtype_of(type_of(right)))
        return pointer_operator(t, n, kind);
    if (kind >= CXBinaryOperator_LT && kind <= CXBinaryOperator_NE) {
        kiln_dtype dtype = promoted(dtype_of(type_of(left)));
        ir_inst *x = expression_as(t, left, dtype), *y = expression_as(t, right, dtype);
        return truth(t, compare(t, kind, dtype, x, y));
    }
    kiln_dtype dtype = dtype_of(type_of(n));
    return value_place(t, dtype, ir_convert_as_c(t->b, arithmetic(t, n), promoted(dtype), dtype));
}

static const place *increment(translator *t, const node *n, enum CXUnaryOperatorKind kind)
{
    bool down = kind == CXUnaryOperator_PostDec || kind == CXUnaryOperator_PreDec;
    const place *to = expression(t, n->kids.at[0]), *before = snapshot(t, n, to, to->type), *after;
    if (to->type->kind == TYPE_POINTER) {
        after = moved(t, n, n, before, ir_const(t->b, IR_I64, 1), down);
    } else {
        kiln_dtype dtype = promoted(to->type->dtype);
        ir_inst *one = ir_convert_as_c(t->b, ir_i32(t->b, 1), KILN_I32, dtype);
        after = value_place(t, dtype,
                            apply(t, down ? CXBinaryOperator_Sub : CXBinaryOperator_Add, dtype,
                                  read_as(t, n, before, dtype), one));
    }
    after = store(t, n, to, after);
    return kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec ? before : after;
}

static const place *address_of(translator *t, const node *n)
{
    const node *object = without_parentheses(n->kids.at[0]);
    if (object->kind == CXCursor_ArraySubscriptExpr) {
        const place *pointer = as_pointer(t, n, expression(t, object->kids.at[0]));
        return pointer_plus(t, n, pointer, expression_as(t, object->kids.at[1], KILN_I64));
    }
    if (object->kind == CXCursor_UnaryOperator &&
        clang_getCursorUnaryOperatorKind(object->cursor) == CXUnaryOperator_Deref)
        return as_pointer(t, n, expression(t, object->kids.at[0]));
    const place *p = expression(t, object);
    return p->kind == PLACE_CONSTANT
               ? p
               : new_place(t, (place){ .kind = PLACE_POINTER, .type = &pointer_type, .target = p });
}

const place *unary_operator(translator *t, const node *n)
{
    const node *inner = n->kids.at[0];
    enum CXUnaryOperatorKind kind = clang_getCursorUnaryOperatorKind(n->cursor);
    kiln_dtype dtype = dtype_of(type_of(n));
    if (is_increment(n))
        return increment(t, n, kind);
    switch (kind) {
    case CXUnaryOperator_AddrOf: return address_of(t, n);
    case CXUnaryOperator_Deref: return pointee(t, n, as_pointer(t, n, expression(t, inner)));
    case CXUnaryOperator_Plus:
    case CXUnaryOperator_Extension: return expression(t, inner);
    case CXUnaryOperator_LNot: return truth(t, ir_unary(t->b, IR_NOT, expression_as(t, inner, KILN_BOOL)));
    case CXUnaryOperator_Not:
        return value_place(t, dtype, ir_unary(t->b, IR_NOT, expression_as(t, inner, dtype)));
    case CXUnaryOperator_Minus: break;
    default: fail(t->u, n, "a kernel cannot use this operator");
    }
    if (ir_is_float(dtype))
        return value_place(t, dtype, ir_convert_as_c(t->b, operand(t, n, KILN_F32), KILN_F32, dtype));
    ir_inst *x = expression_as(t, inner, dtype);
    return value_place(t, dtype, ir_binary(t->b, IR_SUB, ir_const(t->b, x->type, 0), x));
}

const place *conditional_operator(translator *t, const node *n)
{
    const ctype *type = clang_getArrayElementType(type_of(n)).kind != CXType_Invalid
                            ? &pointer_type
                            : static_type(t, n, type_of(n));
    ir_inst *condition = expression_as(t, n->kids.at[0], KILN_BOOL);
    if (condition->op == IR_CONST)
        return snapshot(t, n, expression(t, n->kids.at[condition->imm ? 1 : 2]), type);

    const place *result = type->kind == TYPE_VOID ? &nothing : new_variable(t, n, "chosen", type);
    ir_begin(t->b, IR_IF, condition);
    for (int arm = 1; arm <= 2; arm++) {
        const place *value = expression(t, n->kids.at[arm]);
        if (type->kind != TYPE_VOID)
            assign(t, n->kids.at[arm], result, value);
        ir_second_block(t->b);
    }
    ir_end(t->b);
    return snapshot(t, n, result, type);
}
