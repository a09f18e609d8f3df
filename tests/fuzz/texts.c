/* Any text from an operator's file must stay text: in a comment of the generated header, and in JSON. */
#include "codegen/blob.h"
#include "codegen/package/header.h"
#include "tests/fuzz/parsers.h"
#include "tools/cli/json.h"

#include <locale.h>
#include <stdlib.h>

static manifest_operator op;

static void set_up(void)
{
    static const char *const seeds[] = {
        "*/ /* \?\?/ *\\\n/ \"%s%n\" \\",
        "\xc3\xa9 \xe2\xe2\x80\xae\x80\xae \xf0\x9f\x94\xa5 \xed\xa0\x80 \xff\1"
    };
    op = *built_operator("tests/operators/block_place")->prototype.op;
    require(setlocale(LC_CTYPE, "C.UTF-8"));
    add_text_seeds(seeds, COUNT_OF(seeds));
}

/* The header as a compiler sees it: lines are joined, and then comments go. */
static const char *code_with_summary(const char *summary)
{
    op.summary = summary;
    char *code =
        (char *)package_header(&(kiln_manifest){ "p", .operators = { &op, 1 } }, "entry", &fuzz_arena);
    require(!strstr(code, "??") && !strstr(code, "\xe2\x80\xae"));
    for (char *at; (at = strstr(code, "\\\n"));)
        memmove(at, at + 2, strlen(at + 2) + 1);
    for (char *at = code; (at = strstr(at, "/*"));) {
        const char *end = strstr(at + 2, "*/"), *inner = strstr(at + 2, "/*");
        require(end && (!inner || inner > end));
        memmove(at, end + 2, strlen(end + 2) + 1);
    }
    return code;
}

static void check_json(const char *text)
{
    text_capture capture;
    json_string(&(json_writer){ capture_begin(&capture) }, NULL, text);
    blob written = capture_end(&capture, &fuzz_arena);
    const char *at = fuzz_text((jit_bytes){ written.data, written.bytes });
    require(mbstowcs(NULL, at, 0) != (size_t)-1);
    require(*at++ == '"');
    for (; *text; text++) {
        require((unsigned char)*at >= ' ' && *at != '"');
        if (*at == '\\' && at[1] == 'u') {
            long point = strtol(must_format(&fuzz_arena, "%.4s", at + 2), NULL, 16);
            require(point == 0xfffd ? *text & 0x80 : point == *text);
            at += strlen("\\u0000");
        } else {
            at += *at == '\\';
            require(*at++ == *text);
        }
    }
    require(!strcmp(at, "\""));
}

static void test(jit_bytes input)
{
    const char *text = fuzz_text(input);
    require(!strcmp(code_with_summary(text), code_with_summary("plain")));
    check_json(text);
}

const fuzz_target fuzz_texts = { "texts", set_up, test };
