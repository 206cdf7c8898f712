/* One line a stack, "outermost;...;innermost COUNT", as flamegraph.pl and its kin read it. */
#include <inttypes.h>
#include <string.h>

#include "analysis/call_tree.h"
#include "views/report/formats.h"

static void append_title(GString *line, const char *title)
{
    for (const char *semicolon; (semicolon = strchr(title, ';')); title = semicolon + 1) {
        g_string_append_len(line, title, semicolon - title);
        g_string_append(line, "\\x3B");
    }
    g_string_append(line, title);
}

struct error *folded_write(const struct report *report, FILE *out)
{
    g_autoptr(GArray) samples = samples_of_report(report, report->options.native);
    g_autoptr(GArray) calls = call_tree_build(samples, report->catalog);
    enum report_sort measure = report->options.sort;

    g_autoptr(GString) line = g_string_new(NULL);
    /*
     * By depth, where each title starts in the line. A site adds a level, and one more marks its
     * end.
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
        append_title(line, call->title->shown);
        starts[call->depth + 1] = line->len;
        if (call->own[measure]) {
            fwrite_unlocked(line->str, 1, line->len, out);
            fprintf(out, " %" PRIu64 "\n", call->own[measure]);
        }
    }
    return NULL;
}
