/* One line a stack, "outermost;...;innermost COUNT", as flamegraph.pl and its kin read it. */
#include <inttypes.h>
#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/samples.h"
#include "views/report/formats.h"

static void append_label(GString *line, const char *label)
{
    for (const char *semicolon; (semicolon = strchr(label, ';')); label = semicolon + 1) {
        g_string_append_len(line, label, semicolon - label);
        g_string_append(line, "\\x3B");
    }
    g_string_append(line, label);
}

struct error *folded_write(const struct report *report, FILE *out)
{
    g_autoptr(GArray) samples = samples_of_report(report, report->options.native);
    g_autoptr(GArray) calls = call_tree_build(samples, report->catalog);
    enum report_sort measure = report->options.sort;

    g_autoptr(GString) line = g_string_new(NULL);
    /* Where each label of the line starts. A site adds one level, and its callees' start another.
     */
    g_autofree size_t *starts = g_new0(size_t, PROFILE_MAX_STACK_DEPTH + 2);
    for (guint i = 0; i < calls->len && !ferror(out); i++) {
        const struct call *call = &g_array_index(calls, struct call, i);
        report_progress(report, i, calls->len);
        if (!call->total[measure])
            continue;
        g_string_truncate(line, starts[call->depth]);
        if (call->depth > 0)
            g_string_append_c(line, ';');
        append_label(line, call->label->shown);
        starts[call->depth + 1] = line->len;
        if (call->own[measure]) {
            fwrite_unlocked(line->str, 1, line->len, out);
            fprintf(out, " %" PRIu64 "\n", call->own[measure]);
        }
    }
    return NULL;
}
