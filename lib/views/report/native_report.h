/* What --native recorded, as part of the text, YAML and JSON reports. */
#pragma once

#include "render/emitter.h"
#include "views/report/formats.h"

/* Both write nothing for a recording without --native. */
void text_write_native(const struct report *report, FILE *out);
/* `native_totals`, `native` and `modules`. */
void emit_native_report(struct emitter *emitter, const struct report *report);
