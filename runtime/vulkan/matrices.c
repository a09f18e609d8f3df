/* Which of the cooperative matrices that Kiln's kernels use a device has. */
#include "runtime/vulkan/vulkan.h"

enum { MOST_SHAPES = 128, STRUCTURE_MATRIX_PROPERTIES = 1000506001, SCOPE_SUBGROUP = 3 };
enum { F16 = 0, F32 = 1, S8 = 3, I32 = 5, BF16 = 1000141000 }; /* VkComponentTypeKHR */

/* VkCooperativeMatrixPropertiesKHR */
typedef struct {
    VkStructureType type;
    void *next;
    uint32_t m, n, k, a, b, sums, result, saturates, scope;
} matrix_shape;

static const struct {
    uint32_t feature, subgroup, side, k, factor, sums;
} wanted[] = {
    { KILN_FEATURE_MATRIX16_F16, 32, 16, 16, F16, F32 },
    { KILN_FEATURE_MATRIX16_BF16, 32, 16, 16, BF16, F32 },
    { KILN_FEATURE_MATRIX16_S8, 32, 16, 32, S8, I32 },
    { KILN_FEATURE_MATRIX8_F16, 8, 8, 8, F16, F32 },
    { KILN_FEATURE_MATRIX8_S8, 8, 8, 8, S8, I32 },
};

/* A kernel relies on the width of its subgroups, so that must be one which every block size can be pinned to.
 */
static uint32_t pinned_subgroup(const vk_physical *p)
{
    return kiln_vk_choose_subgroups(p, smaller(p->properties.limits.maxComputeWorkGroupInvocations, 256))
        .size;
}

VkResult kiln_vk_query_matrices(const vk_api *vk, vk_physical *p)
{
    matrix_shape shapes[MOST_SHAPES];
    uint32_t count = MOST_SHAPES;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (matrix_shape){ (VkStructureType)STRUCTURE_MATRIX_PROPERTIES };
    if (!p->matrices.cooperative || !vk->GetMatrixShapes)
        return VK_SUCCESS;
    VkResult result = vk->GetMatrixShapes(p->handle, &count, shapes);
    for (const matrix_shape *s = shapes; result >= 0 && s < shapes + count; s++)
        for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
            if (s->m == wanted[i].side && s->n == s->m && s->k == wanted[i].k && s->a == wanted[i].factor &&
                s->b == s->a && s->sums == wanted[i].sums && s->result == s->sums && !s->saturates &&
                s->scope == SCOPE_SUBGROUP)
                p->matrix_shapes |= wanted[i].feature;
    return result;
}

uint64_t kiln_vk_matrix_features(const vk_physical *p)
{
    bool has_model = p->features12.vulkanMemoryModel && p->features12.vulkanMemoryModelDeviceScope;
    bool can_vote = p->properties11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_VOTE_BIT;
    if (!p->matrices.cooperative || !has_model || !can_vote)
        return 0;
    uint64_t features = 0;
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        bool has_type = wanted[i].factor == BF16  ? p->bf16.type && p->bf16.matrices
                        : wanted[i].factor == F16 ? p->features12.shaderFloat16
                                                  : p->features12.shaderInt8;
        if (has_type && pinned_subgroup(p) == wanted[i].subgroup)
            features |= wanted[i].feature & p->matrix_shapes;
    }
    return features;
}
