/* What `kiln run` prints and saves, and `kiln bench`. */
#include "tests/cli/command.h"

#include <sys/stat.h>

static const char example_outputs[] = "y_indices: i64[3,2]\n[[0, 0],\n [0, 2],\n [1, 3]]\n"
                                      "y_values: f32[3]\n[1.5,   2,   3]\n"
                                      "y_shape: i64[2]\n[2, 4]\n";

Test(run, the_example_on_the_default_device)
{
    program_result result = kiln("run", EXAMPLE_SLICE);
    cr_assert(result.status == 0, "%s", result.err);
    expect_contains(result.out, ": key 10000, variant tiles");
    expect_contains(result.out, example_outputs);
}

Test(run, a_variant_can_be_forced)
{
    const char *out = output_of(on_twin("run", EXAMPLE_SLICE, "--key", "40000"));
    expect_contains(out, "sparse_slice on twin:0: key 40000, variant simt");
    expect_contains(out, example_outputs);
    expect_refusal(on_twin("run", EXAMPLE_SLICE, "--key", "20000"), 1, "does not apply");
    expect_refusal(on_twin("run", EXAMPLE_SLICE, "--key", "30000"), 1, "30000");
    expect_refusal(on_twin("run", EXAMPLE_SLICE, "--candidate", "99"), 1, "no candidate 99");
}

Test(run, prints_empty_rank_0_and_large_outputs)
{
    const char *out = output_of(on_twin("run", EVERY_KIND, "x=f32[]", "scale=0", "shift=4", "counts=i32[0]"));
    expect_contains(out, "y: f32[]\n4\nsame: i32[0]\n[]\n");

    int32_t counts[2000];
    for (int i = 0; i < 2000; i++)
        counts[i] = i;
    out = output_of(on_twin("run", EVERY_KIND, "x=f32[1000,2]", "scale=0", "shift=1",
                            list_argument("counts", KILN_I32, 2000, counts)));
    expect_contains(out,
                    "y: f32[1000,2]\n[[1, 1],\n [1, 1],\n [1, 1],\n ...,\n [1, 1],\n [1, 1],\n [1, 1]]\n");
    expect_contains(out, "\n[   0,    1,    2, ..., 1997, 1998, 1999]\n");
}

Test(save, writes_each_output_at_its_real_shape)
{
    const char *folder = temp_path("new/folder/");
    const char *out = output_of(on_twin("run", EXAMPLE_SLICE, "-o", folder));
    cr_expect_null(strstr(out, "y_values"));
    cr_expect_str_eq(listing(folder), "y_indices.npy\ny_shape.npy\ny_values.npy\n");
    npy_array indices = load_array(temp_path("new/folder/y_indices.npy"));
    cr_assert(indices.dtype == KILN_I64 && indices.rank == 2 && indices.shape[0] == 3 &&
              indices.shape[1] == 2);
    cr_expect_arr_eq(indices.data, ((int64_t[]){ 0, 0, 0, 2, 1, 3 }), 6 * sizeof(int64_t));
}

Test(save, replaces_an_earlier_file_and_keeps_its_permissions)
{
    const char *path = temp_file("out/y_shape.npy", "earlier");
    cr_assert(chmod(path, 0600) == 0);
    output_of(on_twin("run", EXAMPLE_SLICE, "-o", temp_path("out")));
    cr_expect_eq(((int64_t *)load_array(path).data)[1], 4);
    struct stat now;
    cr_expect(stat(path, &now) == 0 && (now.st_mode & 0777) == 0600);
}

static void expect_failure(program_result result, const char *words)
{
    cr_expect_eq(result.status, 1);
    expect_contains(result.err, words);
}

Test(save, a_failure_at_the_last_output_takes_back_the_others)
{
    const char *earlier = temp_file("out/y_indices.npy", "earlier");
    temp_file("out/y_shape.npy/inside", "");
    expect_failure(on_twin("run", EXAMPLE_SLICE, "-o", temp_path("out")), "y_shape.npy: it is a folder");
    cr_expect_str_eq(listing(temp_path("out")), "y_indices.npy\ny_shape.npy\n");
    cr_expect_str_eq(read_file(earlier, NULL), "earlier");
}

Test(save, a_failed_write_leaves_nothing)
{
    const char *earlier = temp_file("old/y.npy", "earlier");
    const char *folders[] = { temp_path("old"), temp_path("new/folder") };
    for (size_t i = 0; i < TEST_COUNT(folders); i++)
        expect_failure(kiln_within("ulimit -f 16; \"$@\"", "run", "--device=twin", EVERY_KIND, "x=1",
                                   "counts=i32[50000]", "-o", folders[i]),
                       "same.npy: File too large");
    cr_expect_str_eq(listing(temp_path("old")), "y.npy\n");
    cr_expect_str_eq(read_file(earlier, NULL), "earlier");
    cr_expect_not(file_exists(temp_path("new")));
    expect_failure(on_twin("run", EXAMPLE_SLICE, "-o", earlier), "Not a directory");
}

Test(bench, counts_inputs_and_real_outputs_and_its_figures_agree)
{
    program_result result = kiln("bench", EXAMPLE_SLICE, "--json");
    cr_assert(result.status == 0, "%s", result.err);
    const char *out = result.out;
    double bytes = json_number(out, "bytes"), median = json_number(out, "median_us");
    cr_expect_eq(bytes, (8 + 3) * (2 * 8 + 4) + 2 * 8);
    cr_expect_geq(json_number(out, "runs"), 5);
    cr_expect(json_number(out, "min_us") > 0 && json_number(out, "min_us") <= median);
    cr_expect_float_eq(json_number(out, "gb_per_s") * median * 1e3 / bytes, 1, 1e-4);
    cr_expect_float_eq(json_number(out, "copy_gb_per_s") * json_number(out, "floor_us") * 1e3 / bytes, 1,
                       1e-4);
    cr_expect_float_eq(json_number(out, "floor_share") * median / json_number(out, "floor_us"), 1, 1e-4);
}

Test(bench, takes_an_empty_tensor)
{
    const char *out = output_of(on_twin("bench", "softmax", "x=f16[0,8]"));
    expect_contains(out, "key 20000");
    expect_contains(out, "moved   0 bytes at 0.00 GB/s");
}

Test(bench, times_every_applicable_candidate_on_request)
{
    const char *out = output_of(on_twin("bench", "softmax", "x=f32[2,8192]", "--all", "--key", "10001"));
    expect_contains(out, "10001 long_rows ROWS=4 LANES=512\n");
    expect_contains(out, "10001 long_rows ROWS=2 LANES=256\n");
    cr_expect_null(strstr(out, "columns"), "%s", out);

    out = output_of(on_twin("bench", "softmax", "x=f32[1,8]", "--all", "--key", "10001", "--json"));
    expect_contains(out, "{\n  \"candidates\": [\n    {\n      \"number\": ");
    expect_contains(out, "\n    },\n    {\n      \"number\": ");
    cr_expect_str_eq(strstr(out, "\n}"), "\n}\n");
}
