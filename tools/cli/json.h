/* Writes indented JSON. `key` is NULL for an array's items and for the outermost value. */
#ifndef KILN_CLI_JSON_H
#define KILN_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *to;
    int depth;
    bool has_items; /* of the innermost object or array */
} json_writer;

void json_open(json_writer *json, const char *key, char bracket);
void json_close(json_writer *json, char bracket);

void json_string(json_writer *json, const char *key, const char *text); /* NULL gives null */
void json_integer(json_writer *json, const char *key, int64_t value);
void json_integers(json_writer *json, const char *key, int count, const int64_t *values);
void json_real(json_writer *json, const char *key, double value); /* null unless it is finite */
void json_bool(json_writer *json, const char *key, bool value);

#endif
