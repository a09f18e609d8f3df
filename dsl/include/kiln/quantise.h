/* Quantised tensors: a u8 or s8 element q stands for the real number (q - zero) * scale.

       KILN_QUANTISATION(x);                                   in the prototype: x_scale and x_zero
       refusal = kiln_quantisation_prepare(p, a, x, &t->x);    in the prepare function
       float real = kiln_dequantise(T, element, t.x);          in a kernel
       T stored = kiln_convert(T, kiln_quantise(T, real, t.y));

   For a float type T the kernel's two steps do nothing, so one kernel serves both kinds of tensor. */
#ifndef KILN_QUANTISE_H
#define KILN_QUANTISE_H

#include <kiln/dsl.h>

typedef struct {
    float scale, inverse;
    int32_t zero;
} kiln_quantisation;

#define KILN_QUANTISATION(tensor) \
    KILN_FLOAT(tensor##_scale, 1); \
    KILN_INT(tensor##_zero, 0)

static inline bool kiln_is_quantised(uint32_t dtype)
{
    return dtype == KILN_U8 || dtype == KILN_S8;
}

/* The checks return NULL or a refusal; `tensor` is a name for the message. A scale and its inverse must be
   normal numbers, since a device may flush the others to zero. */
static inline const char *kiln_check_scale(kiln_tiler *p, const char *tensor, double scale)
{
    if (scale >= 0x1p-126 && scale <= 0x1p126)
        return NULL;
    return kiln_say(p, "%s_scale is %g, but must be positive and finite, from 2^-126 to 2^126", tensor,
                    scale);
}

static inline const char *kiln_check_zero(kiln_tiler *p, const char *tensor, uint32_t dtype, double zero)
{
    int least = dtype == KILN_S8 ? INT8_MIN : 0, most = least + UINT8_MAX;
    if (zero >= least && zero <= most && zero == (int)zero)
        return NULL;
    return kiln_say(p, "%s_zero is %.17g, but must be a whole number from %d to %d", tensor, zero, least,
                    most);
}

/* `given` says whether the caller passed either number. */
static inline const char *kiln_make_quantisation(kiln_tiler *p, const char *tensor, uint32_t dtype,
                                                 double scale, double zero, bool given, kiln_quantisation *q)
{
    if (given && !kiln_is_quantised(dtype))
        return kiln_say(p, "%s_scale and %s_zero are only for a u8 or s8 %s", tensor, tensor, tensor);
    const char *refusal = kiln_check_scale(p, tensor, scale) ?: kiln_check_zero(p, tensor, dtype, zero);
    if (!refusal)
        *q = (kiln_quantisation){ (float)scale, 1 / (float)scale, (int32_t)zero };
    return refusal;
}

/* For a tensor of the prototype `a` that has a KILN_QUANTISATION. */
#define kiln_quantisation_prepare(p, a, tensor, q) \
    kiln_make_quantisation(p, #tensor, (a)->tensor.dtype, (a)->tensor##_scale, (double)(a)->tensor##_zero, \
                           kiln_given(p, (a)->tensor##_scale) || kiln_given(p, (a)->tensor##_zero), q)

static inline float kiln_dequantise_(float element, kiln_quantisation q)
{
    return (element - (float)q.zero) * q.scale;
}

/* A device's division may be 2.5 ulp off. A product with the inverse, corrected once by its remainder, rounds
   as an exact division would, and costs less. An infinity has no remainder, and NaN becomes real zero. */
static inline float kiln_quantise_(float real, kiln_quantisation q)
{
    float rough = real * q.inverse;
    float steps = fmaf(fmaf(-rough, q.scale, real), q.inverse, rough);
    return rintf(isfinite(steps) ? steps : isnan(rough) ? 0 : rough) + (float)q.zero;
}

/* The real value of an element of a tensor of this type. */
#define kiln_dequantise(type, element, q) \
    (kiln_is_float(type) ? (float)(element) : kiln_dequantise_((float)(element), q))

/* A float that tile_store or kiln_convert, which saturate, turn into the element for this real value. */
#define kiln_quantise(type, real, q) (kiln_is_float(type) ? (float)(real) : kiln_quantise_(real, q))

#endif
