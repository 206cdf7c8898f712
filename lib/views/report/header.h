/* What a report says of its processes and its recording, in whichever format. */
#pragma once

#include "render/document.h"
#include "render/table.h"
#include "views/report/formats.h"

/* The `name_width` of the facts in text. */
#define REPORT_FACT_WIDTH 11

/* Parts of sentences, safe for a terminal. The caller frees them. */
char *sentence_of_process(const struct profile *profile);
char *sentence_of_recording(const struct profile *profile);

/* All but the process, which a page has as its title. */
void report_add_facts(const struct report *report, const struct facts *facts);
struct table *table_of_processes(const struct profile *profile);
/* One of that table's columns of figures. */
struct table_column column_of_measure(enum report_sort measure, const char *heading);
