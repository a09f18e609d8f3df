/* The .npy reader and writer, on files laid out here byte by byte; and the 16-bit floats. */
#include "tests/cli/command.h"
#include "tools/cli/halves.h"

#include <math.h>
#include <sys/resource.h>

static const char *npy_file(int version, const char *header, const void *data, size_t bytes)
{
    const char *path = temp_path("array.npy");
    uint32_t length = (uint32_t)strlen(header);
    FILE *file = fopen(path, "wb");
    cr_assert(file);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    fwrite(&length, version == 1 ? 2 : 4, 1, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    cr_assert(fclose(file) == 0);
    return path;
}

static const char *header_of(const char *descr, const char *order, const char *shape)
{
    return test_format("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr, order, shape);
}

static void expect_unreadable(const char *path, const char *words)
{
    npy_array array;
    kiln_error error;
    cr_assert(!npy_read(path, &array, &error), "read, in spite of: %s", words);
    cr_expect_null(array.data);
    expect_contains(error.message, path);
    expect_contains(error.message, words);
}

Test(npy, fortran_order_becomes_row_major)
{
    int16_t columns[4][3][2];
    for (int i = 0; i < 24; i++)
        columns[i % 4][i / 4 % 3][i / 12] = (int16_t)i;
    npy_array array =
        load_array(npy_file(1, header_of("'<i2'", "True", "(2, 3, 4)"), columns, sizeof columns));
    cr_assert(array.rank == 3 && array.shape[0] == 2 && array.shape[1] == 3 && array.shape[2] == 4);
    for (int i = 0; i < 24; i++)
        cr_expect_eq(((int16_t *)array.data)[i], i);
}

Test(npy, big_endian_is_swapped_per_number)
{
    const unsigned char bytes[] = { 0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0 };
    npy_array array = load_array(npy_file(1, header_of("'>c8'", "False", "(1,)"), bytes, sizeof bytes));
    cr_expect(array.dtype == KILN_C64 && ((float *)array.data)[0] == 1 && ((float *)array.data)[1] == -2);
    array = load_array(npy_file(1, header_of("'>i8'", "False", "(1,)"), bytes, sizeof bytes));
    cr_expect_eq(*(int64_t *)array.data, 0x3f800000c0000000);
}

Test(npy, versions_long_headers_and_rank_0)
{
    for (int version = 1; version <= 3; version++) {
        const char *header = test_format("{\"shape\":(),%*s'fortran_order':True,'descr':'<f4'}\n",
                                         version == 1 ? 60000 : 200000, "");
        npy_array array = load_array(npy_file(version, header, &(float){ 2.5F }, sizeof(float)));
        cr_expect(array.dtype == KILN_F32 && array.rank == 0 && *(float *)array.data == 2.5F);
    }
}

Test(npy, an_empty_array_keeps_its_shape)
{
    npy_array array = load_array(npy_file(1, header_of("'<i8'", "True", "(0, 3)"), "", 0));
    cr_expect(array.rank == 2 && array.shape[0] == 0 && array.shape[1] == 3);
}

Test(npy, files_that_lie_are_refused_without_a_large_allocation)
{
    static const char *const cases[][4] = {
        { "'<f4'", "False", "(3,)", "should have 12 bytes, and has 8" },
        { "'<f4'", "False", "(4294967298,)", "should have 17179869192 bytes, and has 8" },
        { "'<f4'", "False", "(1,)", "more than the 4 bytes" },
        { "'<f4'", "False", "(4294967296, 4294967296, 2)", "too large" },
        { "'<f4'", "False", "(99999999999999999999,)", "above 2^63" },
        { "'<f4'", "False", "(-2,)", "0 or more" },
        { "'<f4'", "False", "(1 2)", "tuple" },
        { "'<f4'", "False", "(1,1,1,1,1,1,1,1,2)", "more than 8 axes" },
        { "'<f4'", "False", "(2,), 'shape': (2,)", "repeated key 'shape'" },
        { "'<f4'", "Maybe", "(2,)", "fortran_order" },
        { "'|O'", "False", "(1,)", "'|O' is not supported" },
        { "[('a', '<f4')]", "False", "(2,)", "records" },
    };
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (size_t i = 0; i < TEST_COUNT(cases); i++)
        expect_unreadable(npy_file(1, header_of(cases[i][0], cases[i][1], cases[i][2]), "12345678", 8),
                          cases[i][3]);
    getrusage(RUSAGE_SELF, &after);
    cr_expect_lt(after.ru_maxrss - before.ru_maxrss, 64 * 1024);

    expect_unreadable(temp_file("text.npy", "1, 2, 3, 4, 5, 6\n"), "magic");
    expect_unreadable(temp_path("absent.npy"), "No such file");
    expect_unreadable(temp_path("."), "Is a directory");
    expect_unreadable(npy_file(4, "{}", "", 0), "version 4.0");
    expect_unreadable(npy_file(1, "{'descr': '<f4', 'shape': ()}", "1234", 4), "no 'fortran_order'");
}

Test(npy, a_file_cut_anywhere_is_refused)
{
    size_t bytes;
    const char *whole = read_file(source_path("docs/examples/sparse/values.npy"), &bytes);
    for (size_t cut = 0; cut < bytes; cut++) {
        write_file(temp_path("cut.npy"), whole, cut);
        expect_unreadable(temp_path("cut.npy"), cut < 8 ? "magic" : "cut short");
    }
}

/* NumPy wrote the example. */
Test(npy, writes_the_bytes_that_numpy_does)
{
    const char *example = source_path("docs/examples/sparse/values.npy");
    npy_array array = load_array(example);
    list_argument("copy", array.dtype, array.shape[0], array.data);
    size_t bytes, copy_bytes;
    const char *original = read_file(example, &bytes), *copy = read_file(temp_path("copy.npy"), &copy_bytes);
    cr_assert_eq(copy_bytes, bytes);
    cr_expect_arr_eq(copy, original, bytes);
}

Test(npy, every_type_comes_back_but_bf16_as_u16)
{
    const char data[] = "\1\0\1\0\1\0\1\0\1\0\1\0\1\0\1\0";
    for (kiln_dtype dtype = KILN_F32; dtype <= KILN_C64; dtype++) {
        list_argument("a", dtype, 2, data);
        npy_array array = load_array(temp_path("a.npy"));
        cr_expect_eq(array.dtype, dtype == KILN_BF16 ? KILN_U16 : dtype);
        cr_expect_arr_eq(array.data, data, 2 * kiln_dtype_bytes(dtype));
    }
}

static bool rounds_to_nearest_even(uint16_t (*narrow)(double), float (*widen)(uint16_t), uint16_t infinity)
{
    bool right = narrow(1e300) == infinity && narrow(-1e-300) == 0x8000 && isnan(widen(narrow(NAN)));
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        double low = widen(bits), tie = (low + widen(bits + 1)) / 2;
        right &= narrow(low) == bits && narrow(-low) == (bits | 0x8000) && narrow(tie) == bits + bits % 2 &&
                 narrow(nextafter(tie, 0)) == bits && narrow(nextafter(tie, INFINITY)) == bits + 1;
    }
    return right;
}

Test(halves, round_once_to_nearest_even)
{
    cr_expect(f16_to_float(0x3c00) == 1 && f16_to_float(1) == 0x1p-24F && f16_to_float(0xfbff) == -65504);
    cr_expect(f16_from_double(65519.9) == 0x7bff && f16_from_double(65520) == 0x7c00);
    cr_expect(bf16_to_float(0xbfc0) == -1.5F);
    cr_expect(rounds_to_nearest_even(f16_from_double, f16_to_float, 0x7c00));
    cr_expect(rounds_to_nearest_even(bf16_from_double, bf16_to_float, 0x7f80));
}
