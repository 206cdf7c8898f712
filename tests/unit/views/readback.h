/*
 * Parses output with libyaml and yajl into one notation, {key:['string',1,null]}, in which tests
 * give what they expect. The caller frees every result.
 */
#pragma once

#include "views/report/report.h"

/*
 * With a `key`, gives that member of the root map, or "absent". For brevity it leaves out bytes and
 * survivors that are null.
 */
char *read_back(enum report_format format, const char *document, const char *key);

char *report_as_string(const struct profile *profile, struct report_options options);
/* Checks that the report has this text in it. */
void assert_shows(const struct profile *profile, struct report_options options, const char *part);
/* Checks the member both in YAML and in JSON. */
void assert_member(const struct profile *profile, struct report_options options, const char *key,
                   const char *expected);
