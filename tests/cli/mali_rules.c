/* Arm's rules for the knobs of depthwise_conv2d, as `kiln explain` reports them. The expected values are
   written out from the rules in docs/operators/depthwise.md. */
#include "tests/cli/command.h"

typedef enum { NO_IMAGE, USUAL, G77 } gpu_kind;

typedef struct {
    const char *name;
    gpu_kind kind;
} model;

/* clang-format off */
static const model models[] = {
    /* Midgard */ { "t600", NO_IMAGE }, { "t700", NO_IMAGE }, { "t800", NO_IMAGE }, { "txxx", NO_IMAGE },
    /* Bifrost */ { "g31", USUAL }, { "g51", USUAL }, { "g52", USUAL }, { "g71", NO_IMAGE }, { "g72", USUAL },
                  { "g76", USUAL },
    /* Valhall */ { "g57", USUAL }, { "g68", USUAL }, { "g77", G77 }, { "g78", USUAL }, { "g78ae", USUAL },
                  { "g310", USUAL }, { "g510", USUAL }, { "g610", USUAL }, { "g615", USUAL },
                  { "g710", USUAL }, { "g715", USUAL },
    /* 5th     */ { "g620", USUAL }, { "g720", USUAL }, { "gxxx", USUAL },
};
/* clang-format on */

typedef struct {
    const char *branch;
    int channels, multiplier, width, filter_height, filter_width;
    const char *attribute;
    bool image; /* for a float type, on a GPU that may */
    struct {
        int n0, m0;
    } f32;
    struct {
        int n0, n0_no_image, m0, m0_g77;
    } f16;
    struct {
        int n0, m0;
    } q8;
} row;

/* clang-format off */
static const row rows[] = {
    /*                                 C  M   W KH KW                 IMAGE    f32        f16          8-bit */
    { "the usual layer",              16, 1, 16, 3, 3, "pad=1",        true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "the input's width is 5 k",     16, 1, 15, 3, 3, "pad=0",        true,  { 4, 2 }, { 4, 8, 5, 2 }, { 4, 2 } },
    { "only the output's is",         16, 1, 17, 3, 3, "pad=0",        true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "a stride along x",             16, 1, 15, 3, 3, "stride=1,2",   true,  { 4, 1 }, { 4, 8, 1, 1 }, { 4, 1 } },
    { "a stride along y",             16, 1, 16, 3, 3, "stride=2,1",   true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "a dilation along x",           16, 1, 15, 3, 3, "dilation=1,2", true,  { 4, 1 }, { 4, 8, 1, 1 }, { 4, 1 } },
    { "a dilation along y",           16, 1, 16, 3, 3, "dilation=2,1", true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "a 1x1 filter",                 16, 1, 16, 1, 1, "pad=0",        false, { 4, 1 }, { 8, 8, 1, 1 }, { 4, 2 } },
    { "a filter 1 wide",              16, 1, 16, 3, 1, "pad=0",        true,  { 4, 1 }, { 4, 8, 1, 1 }, { 4, 2 } },
    { "a filter 2 wide",              16, 1, 16, 1, 2, "pad=0",        true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "a filter 8 wide",              16, 1, 16, 3, 8, "pad=0",        true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "a filter 9 wide",              16, 1, 16, 3, 9, "pad=0",        true,  { 4, 1 }, { 4, 8, 1, 1 }, { 4, 2 } },
    { "channels are not 4 k",         10, 1, 16, 3, 3, "pad=0",        false, { 4, 2 }, { 8, 8, 4, 2 }, { 4, 2 } },
    { "7 channels",                    7, 1, 16, 3, 3, "pad=0",        false, { 4, 2 }, { 4, 4, 4, 2 }, { 4, 2 } },
    { "4 channels",                    4, 1, 16, 3, 3, "pad=0",        true,  { 4, 2 }, { 4, 4, 4, 2 }, { 4, 2 } },
    { "3 channels",                    3, 1, 16, 3, 3, "pad=0",        false, { 3, 2 }, { 3, 3, 4, 2 }, { 3, 2 } },
    { "2 channels",                    2, 1, 16, 3, 3, "pad=0",        false, { 2, 2 }, { 2, 2, 4, 2 }, { 2, 2 } },
    { "1 channel",                     1, 1, 16, 3, 3, "pad=0",        false, { 1, 2 }, { 1, 1, 4, 2 }, { 1, 2 } },
    { "M is 8",                        3, 8, 16, 3, 3, "pad=0",        true,  { 4, 2 }, { 4, 4, 4, 2 }, { 1, 1 } },
    { "M is even",                     4, 6, 15, 3, 3, "pad=0",        false, { 2, 2 }, { 2, 2, 5, 2 }, { 1, 1 } },
    { "M is odd",                      4, 3, 16, 3, 3, "pad=0",        false, { 1, 2 }, { 1, 1, 4, 2 }, { 1, 1 } },
    { "3 channels come of M",          1, 3, 16, 3, 3, "pad=0",        false, { 1, 2 }, { 1, 1, 4, 2 }, { 1, 1 } },
    { "3 output columns",             16, 1,  5, 3, 3, "pad=0",        true,  { 4, 2 }, { 4, 8, 3, 2 }, { 4, 2 } },
    { "1 output column",              16, 1,  3, 3, 3, "pad=0",        true,  { 4, 1 }, { 4, 8, 1, 1 }, { 4, 1 } },
    { "the weights just fit",      65536, 1,  8, 2, 2, "pad=0",        true,  { 4, 2 }, { 4, 8, 4, 2 }, { 4, 2 } },
    { "the weights are too many",  65540, 1,  8, 2, 2, "pad=0",        false, { 4, 2 }, { 8, 8, 4, 2 }, { 4, 2 } },
};
/* clang-format on */

static const char *explain(const char *target, const char *type, const row *r)
{
    return output_of(kiln(
        "explain", build_path("ops/depthwise_conv2d.so"), "--target", target, "--json", "layout=nhwc",
        test_format("x=%s[1,6,%d,%d]", type, r->width, r->channels),
        test_format("w=%s[%d,%d,%d]", type, r->filter_height, r->filter_width, r->channels * r->multiplier),
        r->attribute, strchr(type, '8') ? "y_scale=1" : "post=relu"));
}

static void check_row(model gpu, const char *type, const row *r)
{
    int n0 = r->f32.n0, m0 = r->f32.m0, image = r->image && gpu.kind != NO_IMAGE;
    if (strchr(type, '8')) {
        n0 = r->q8.n0;
        m0 = r->q8.m0;
        image = false;
    } else if (strstr(type, "16")) {
        n0 = gpu.kind == NO_IMAGE ? r->f16.n0_no_image : r->f16.n0;
        m0 = gpu.kind == G77 ? r->f16.m0_g77 : r->f16.m0;
    }
    const char *out = explain(test_format("mali-%s", gpu.name), type, r);
    const char *form = "key %d, N0=%d M0=%d IMAGE=%d";
    const char *wanted = test_format(form, 10002, n0, m0, image);
    const char *found = test_format(form, (int)json_number(out, "key"), (int)json_number(out, "N0"),
                                    (int)json_number(out, "M0"), (int)json_number(out, "IMAGE"));
    cr_expect_str_eq(found, wanted, "%s, %s, %s: %s, but should be %s", gpu.name, type, r->branch, found,
                     wanted);
}

/* The first row tells all kinds of GPU apart. */
Test(mali_rules, every_model_and_type)
{
    const char *const types[] = { "f32", "f16", "bf16", "u8", "s8" };
    for (size_t m = 0; m < TEST_COUNT(models); m++)
        for (size_t t = 0; t < TEST_COUNT(types); t++)
            check_row(models[m], types[t], &rows[0]);
}

Test(mali_rules, every_branch_of_every_rule_set)
{
    const model gpus[] = { { "g71", NO_IMAGE }, { "g76", USUAL }, { "g77", G77 }, { "g710", USUAL } };
    for (size_t m = 0; m < TEST_COUNT(gpus); m++)
        for (size_t i = 0; i < TEST_COUNT(rows); i++) {
            check_row(gpus[m], "f32", &rows[i]);
            check_row(gpus[m], m == 3 ? "bf16" : "f16", &rows[i]);
            check_row(gpus[m], m % 2 ? "s8" : "u8", &rows[i]);
        }
}

Test(mali_rules, other_gpus_have_their_own)
{
    const char *const targets[] = { "vulkan", "gfx90a", "twin" };
    for (size_t i = 0; i < TEST_COUNT(targets); i++) {
        const char *out = explain(targets[i], "f16", &rows[0]);
        cr_expect_eq(json_number(out, "key"), i ? 10005 : 10006); /* strips, on Vulkan with early loads */
        cr_expect_eq(json_number(out, "TAPS"), 3);
    }
}
