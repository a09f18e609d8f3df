/* Chains of post-ops. A value goes through a chain as a range: each step maps the ends, adds the error that
   it may make, and rounds to f32. So the tolerance follows the chain: it stays nil through relu, grows where
   a sum cancels, and shrinks where a function is flat. */
#include "tests/reference/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_STEPS = 32 };

#define EXACT(value) ((range){ value, value })
#define ROUNDED(value, cancelled) range_around(value, ERROR_OF_ROUNDING, cancelled)
#define FUNCTION(value, cancelled) range_around(value, ERROR_OF_FUNCTION, cancelled)

/* Unlike fmin and fmax, this keeps a NaN. */
static double clamp(double x, double low, double high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static range slope_below_zero(double x, double slope)
{
    return x > 0 ? EXACT(x) : ROUNDED(slope * x, 0);
}

/* x times a factor that falls from 1 to 0 by cancelling, which can cost all of the factor but no more. */
static range gated(double x, double factor)
{
    return FUNCTION(x * factor, x < 0 ? -x * fmin(1, factor / ERROR_OF_CANCELLING) : 0);
}

/* (1 + tanh(x)) / 2, without the cancelling. */
static double raised_tanh(double x)
{
    return 1 / (1 + exp(-2 * x));
}

/* With the running result as the slope, the formula alone would drop a NaN wherever t > 0. */
static range prelu(double x, double t, bool swapped)
{
    return swapped && !isnan(x) ? slope_below_zero(t, x) : slope_below_zero(x, t);
}

/* A step's name, the default of a and b, and its value. Of add, mul and prelu, a is the operand. */
#define STEPS(X) \
    X(add, NAN, ROUNDED(x + a, 0)) \
    X(mul, NAN, ROUNDED(x *a, 0)) \
    X(prelu, 0, prelu(x, a, b == 1)) \
    X(identity, NAN, EXACT(x)) \
    X(relu, NAN, EXACT(clamp(x, 0, INFINITY))) \
    X(bounded_relu, NAN, EXACT(clamp(x, 0, a))) \
    X(lu_bounded_relu, NAN, EXACT(clamp(x, b, a))) \
    X(leaky_relu, NAN, slope_below_zero(x, a)) \
    X(soft_relu, NAN, FUNCTION(x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)), 1)) \
    X(elu, NAN, x > 0 ? EXACT(x) : FUNCTION(a * expm1(x), fabs(a))) \
    X(abs, NAN, EXACT(fabs(x))) \
    X(square, NAN, ROUNDED(x *x, 0)) \
    X(sqrt, NAN, FUNCTION(sqrt(x), 0)) \
    X(linear, NAN, ROUNDED(a *x + b, fabs(b))) \
    X(logistic, NAN, FUNCTION(1 / (1 + exp(-x)), 0)) \
    X(tanh, 1, FUNCTION(a *tanh(b *x), 0)) \
    X(hard_swish, NAN, gated(x, clamp(x + 3, 0, 6) / 6)) \
    X(swish, 1, FUNCTION(x / (1 + exp(-a * x)), 0)) \
    X(gelu, NAN, gated(x, erfc(-x / M_SQRT2) / 2)) \
    X(gelu_tanh, NAN, gated(x, raised_tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))))

#define DEFINE(name, fallback, value) \
    static range step_##name(double x, double a, double b) \
    { \
        (void)a, (void)b; \
        return value; \
    }
STEPS(DEFINE)

typedef range step_function(double x, double a, double b);

#define LIST(name, fallback, value) { #name, fallback, step_##name },
static const struct {
    const char *name;
    double fallback;
    step_function *function;
} kinds[] = { STEPS(LIST) };

typedef struct {
    step_function *function;
    tensor operands[2]; /* a number is a tensor of rank 0 */
} step;

struct post_chain {
    const char *text;
    int count;
    step steps[MAX_STEPS];
};

static tensor number(double value)
{
    return tensor_filled(KILN_F32, SCALAR, value);
}

static tensor parse_operand(const char *word, const kiln_arg *args)
{
    for (const kiln_arg *arg = args; arg->name; arg++)
        if (strcmp(arg->name, word) == 0)
            return arg->kind == KILN_ARG_TENSOR
                       ? tensor_real(tensor_from_arg(arg), quantisation_in(args, word))
                       : number(arg->kind == KILN_ARG_INT ? (double)arg->integer : arg->real);
    char *end;
    double value = strtod(word, &end);
    cr_assert(end != word && !*end, "%s is neither an argument nor a number", word);
    return number(value);
}

static step parse_step(const char *name)
{
    for (size_t i = 0; i < TEST_COUNT(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return (step){ kinds[i].function, { number(kinds[i].fallback), number(kinds[i].fallback) } };
    cr_assert_fail("the reference has no step %s", name);
    return (step){ 0 };
}

static const char *take_word(const char **text)
{
    int length = (int)strcspn(*text, "(),");
    *text += length;
    return test_format("%.*s", length, *text - length);
}

static bool take(const char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

const post_chain *post_chain_parse(const char *text, const kiln_arg *args)
{
    post_chain *chain = test_alloc(sizeof *chain);
    chain->text = text;
    do {
        cr_assert(chain->count < MAX_STEPS);
        step *s = &chain->steps[chain->count++];
        *s = parse_step(take_word(&text));
        if (take(&text, '(')) {
            s->operands[0] = parse_operand(take_word(&text), args);
            if (take(&text, ','))
                s->operands[1] = parse_operand(take_word(&text), args);
            cr_assert(take(&text, ')'), "cannot read the chain %s", chain->text);
        }
    } while (take(&text, ','));
    cr_assert(!*text, "cannot read the chain %s", chain->text);
    return chain;
}

/* Ranges are narrow, so a step is monotonic on either side of zero. */
static range apply_step(step_function *function, range x, double a, double b, const char *text)
{
    const double points[] = { x.high, clamp(0, x.low, x.high) };
    range y = function(x.low, a, b);
    for (size_t i = 0; i < TEST_COUNT(points) && x.low < x.high; i++) {
        range other = function(points[i], a, b);
        if (!isnan(other.low) != !isnan(y.low))
            cr_assert_fail("%s: a bad case, for rounding decides whether %g to %g gives NaN", text, x.low,
                           x.high);
        y = (range){ fmin(y.low, other.low), fmax(y.high, other.high) };
    }
    return (range){ (float)y.low, (float)y.high };
}

range post_chain_apply(const post_chain *chain, range x, test_shape shape, int64_t index)
{
    for (const step *s = chain->steps; s < chain->steps + chain->count; s++)
        x = apply_step(s->function, x, tensor_get_broadcast(&s->operands[0], shape, index),
                       tensor_get_broadcast(&s->operands[1], shape, index), chain->text);
    return x;
}

expected reference_post_ops(tensor x, const char *post, const kiln_arg *args)
{
    const post_chain *chain = post_chain_parse(post, args);
    expected y = expected_ranges(x.dtype, x.shape);
    tensor real = tensor_real(x, quantisation_in(args, "x"));
    quantisation output = quantisation_in(args, "y");
    for (int64_t i = 0, count = shape_count(x.shape); i < count; i++) {
        double value = tensor_get(&real, i);
        range start = fabs(value) < FLT_MIN ? (range){ fmin(value, 0), fmax(value, 0) } : EXACT(value);
        expected_set_real(&y, i, post_chain_apply(chain, start, x.shape, i), output);
    }
    return y;
}
