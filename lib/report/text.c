/* The text report's rows. There may be very many, so they are measured first and then streamed. */
#include <inttypes.h>
#include <string.h>

#include "report/counts.h"
#include "report/text_parts.h"

/* A longer name pushes its own line out, rather than every line. */
#define MAX_NAME_WIDTH 40

struct widths {
    int allocated;
    int retained;
    int bytes;
    int class_name;
};

/* The terminal cells that the text takes, or more than MAX_NAME_WIDTH if it is longer. */
static int name_width(const char *text)
{
    int width = 0;
    for (; *text && width <= MAX_NAME_WIDTH; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

static void widen(int *width, const char *text)
{
    int needed = name_width(text);
    if (needed > *width && needed <= MAX_NAME_WIDTH)
        *width = needed;
}

static void write_padded(const char *text, int width, FILE *out)
{
    fputs_unlocked(text, out);
    for (int filled = MIN(name_width(text), width); filled < width + 2; filled++)
        putc_unlocked(' ', out);
}

struct figure figure_line(const struct name *place, int32_t line)
{
    struct figure figure = {0};
    if (line != 0 || place->bytes[0] != '(')
        snprintf(figure.text, sizeof(figure.text), ":%" PRId32, line);
    return figure;
}

static void write_place(const struct name *place, int32_t line, FILE *out)
{
    fputs_unlocked(place->shown, out);
    fputs_unlocked(figure_line(place, line).text, out);
}

static struct figure allocated_of(const struct report *report, const struct group *group)
{
    return figure_estimate(group->allocated, report->groups_estimated);
}

static struct figure retained_of(const struct report *report, const struct group *group)
{
    return figure_retained(&report->totals, group->retained, report->groups_estimated);
}

static struct widths measure(const struct report *report)
{
    struct widths widths = {strlen("ALLOCATED"), strlen("RETAINED"), 0, strlen("CLASS")};
    for (guint i = 0; i < report->shown; i++) {
        const struct group *group = report_group(report, i);
        widen(&widths.allocated, allocated_of(report, group).text);
        widen(&widths.retained, retained_of(report, group).text);
        if (report->totals.bytes_known)
            widen(&widths.bytes, figure_size(group->retained_bytes, report->groups_estimated).text);
        if (group->class_name)
            widen(&widths.class_name, group->class_name->shown);
    }
    return widths;
}

static void write_headings(enum report_grouping by, const struct widths *widths, FILE *out)
{
    static const char *const last_headings[] = {
        [BY_SITE] = "SITE", [BY_CLASS] = "CLASS",  [BY_FILE] = "FILE",
        [BY_GEM] = "GEM",   [BY_APP] = "APP SITE", [BY_STACK] = "CLASS AND STACK, INNERMOST FIRST",
    };
    fprintf(out, "%*s  %*s  ", widths->allocated, "ALLOCATED", widths->retained, "RETAINED");
    if (widths->bytes)
        fprintf(out, "%*s  ", MAX(widths->bytes, 5), "BYTES");
    if (by == BY_SITE || by == BY_APP)
        write_padded("CLASS", widths->class_name, out);
    fprintf(out, "%s\n", last_headings[by]);
}

static void write_frames(const struct stack *innermost, FILE *out)
{
    int width = 0;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        if (!stack->frame->is_cut)
            widen(&width, stack->frame->method->shown);
    }
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        const struct frame *frame = stack->frame;
        fputs("    ", out);
        if (frame->is_cut) {
            fputs(frame->method->shown, out);
        } else {
            write_padded(frame->method->shown, width, out);
            write_place(frame->file, frame->line, out);
        }
        fputc('\n', out);
    }
}

static void write_group(const struct report *report, const struct group *group,
                        const struct widths *widths, FILE *out)
{
    fprintf(out, "%*s  %*s  ", widths->allocated, allocated_of(report, group).text,
            widths->retained, retained_of(report, group).text);
    if (widths->bytes)
        fprintf(out, "%*s  ", MAX(widths->bytes, 5),
                figure_size(group->retained_bytes, report->groups_estimated).text);
    if (group->place && group->class_name) {
        write_padded(group->class_name->shown, widths->class_name, out);
        write_place(group->place, group->line, out);
    } else {
        fputs((group->place ? group->place : group->class_name)->shown, out);
    }
    fputc('\n', out);
    write_frames(group->stack, out);
}

static void write_left_out(const struct report *report, FILE *out)
{
    struct group rest = {0};
    for (guint i = report->shown; i < report->groups->len; i++) {
        rest.allocated = count_sum(rest.allocated, report_group(report, i)->allocated);
        rest.retained = count_sum(rest.retained, report_group(report, i)->retained);
    }
    guint count = report->groups->len - report->shown;
    fprintf(out, "%s more row%s left out, with %s allocated", figure_count(count).text,
            plural(count), allocated_of(report, &rest).text);
    if (report->totals.retained_known)
        fprintf(out, " and %s retained", retained_of(report, &rest).text);
    fprintf(out, "; --top %u shows all.\n", report->groups->len);
}

static void write_estimate_note(const struct report *report, FILE *out)
{
    bool from_stacks = !report->totals.sampled;
    uint32_t interval = from_stacks ? report->first->stacks : report->first->sample;
    fputs("~ marks an estimate", out);
    if (interval > 1)
        fprintf(out, ", scaled up from %s1 allocation in %s", from_stacks ? "the stacks of " : "",
                figure_count(interval).text);
    fputs(".\n", out);
}

static void write_groups(const struct report *report, FILE *out)
{
    struct widths widths = measure(report);
    write_headings(report->options.by, &widths, out);
    for (guint i = 0; i < report->shown && !ferror(out); i++) {
        if (i > 0 && report->options.by == BY_STACK)
            fputc('\n', out);
        write_group(report, report_group(report, i), &widths, out);
    }

    bool left_out = report->shown < report->groups->len;
    if (left_out || report->groups_estimated)
        fputc('\n', out);
    if (left_out)
        write_left_out(report, out);
    if (report->groups_estimated)
        write_estimate_note(report, out);
}

static const char *why_empty(const struct report *report)
{
    const struct totals *totals = &report->totals;
    if (totals->allocated > 0 && totals->stacks_sampled)
        return "no allocation had its stack taken. Use --by site, record for longer,\n"
               "or record with --stacks all";
    if (totals->allocated > 0)
        return "no allocation had its stack taken. Use --by site";
    if (totals->seen > 0 && totals->sampled)
        return "no allocation was sampled. Record for longer, or with a smaller --sample";
    if (totals->seen > 0 || totals->vm_allocated > 0)
        return "the process allocated objects, but memprof recorded none of them.\n"
               "`memprof inspect` shows where it hooks this Ruby";
    if (report->first->state == STATE_ATTACHED && !report->first->incomplete)
        return "the process has allocated no objects since recording began.\n"
               "Give it some work, then report again";
    return "the process allocated no objects while it was recorded";
}

void text_write(const struct report *report, FILE *out)
{
    text_write_header(report, out);
    fputc('\n', out);
    if (report->groups->len > 0)
        write_groups(report, out);
    else
        fprintf(out, "Nothing to show: %s.\n", why_empty(report));
    text_write_timeline(report, out);
}
