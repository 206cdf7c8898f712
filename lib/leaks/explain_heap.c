/* The growth that live objects, garbage and free space account for. */
#include "leaks/account.h"
#include "render/figures.h"

void explain_by_holders(struct account *account)
{
    struct leaks *leaks = account->leaks;
    uint64_t in_rows = 0;
    uint64_t slight = 0;
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = leak_at(leaks, i);
        leak->significant |=
            !leak->is_internal && leak->native_bytes >= account_min_sampled_bytes(account);
        if (leak_is_work_in_progress(leak))
            continue;
        *(leak->significant ? &in_rows : &slight) += (uint64_t)MAX(leak_heap_bytes(leak), 0);
        account_explain(account, with_overhead(leak->native_bytes));
    }
    uint64_t live = rise(leaks->before.bytes, leaks->after.bytes);
    uint64_t unlisted = MIN(rise(in_rows, live), account->rest);
    account_explain(account, with_overhead(live));
    if (unlisted < account->min_bytes + account->swing)
        return;
    struct leak_finding finding = {.kind = FINDING_GARBAGE, .bytes = unlisted};
    if (slight > unlisted / 2)
        account_add(account, finding,
                    "Live objects take %s more than at the start, spread over so many holders that "
                    "none grew by much. It is not known whether they will become garbage. --all "
                    "lists those holders.",
                    figure_bytes(unlisted).text);
    else
        account_add(
            account, finding,
            "Work in progress holds %s more than at the start, which should be garbage once "
            "it ends. If it does end, make it work in smaller batches. If it does not, a "
            "longer wait shows the variable that grows.",
            figure_bytes(unlisted).text);
}

static struct leak_finding garbage_finding(struct account *account, enum finding_kind kind,
                                           uint64_t bytes, struct garbage_place place)
{
    if (place.bytes < bytes / 4)
        place = (struct garbage_place){0};
    struct leak_finding finding = account_native_finding(account, place.native, bytes);
    finding.kind = kind;
    struct leak_frame frame = {.file = place.file, .line = place.line};
    if (place.file && !place.native)
        g_array_append_val(finding.frames, frame);
    return finding;
}

void explain_by_garbage(struct account *account, struct garbage_place place)
{
    const struct garbage *before = &account->first->garbage;
    const struct garbage *after = &account->latest->garbage;
    uint64_t native = 0;
    for (guint i = 0; i < account->lines->all->len; i++)
        native += ((const struct native_line *)account->lines->all->pdata[i])->garbage;
    uint64_t dead = rise(before->bytes, after->bytes) + native;
    bool is_off = account->latest->gc_disabled && !account->gc_ran;
    /* With the GC off, garbage that could not be weighed is still the likeliest cause. */
    uint64_t bytes = is_off && !after->rows ? account->rest : MIN(dead, account->rest);
    uint64_t old = MIN(rise(before->old_bytes, after->old_bytes), bytes);
    bool is_much = old >= account->min_bytes + account->swing / 2 ||
                   bytes >= account->min_bytes + account->swing;
    account_explain(account, with_overhead(bytes));
    if ((is_off && bytes >= MIN_STEADY_GROWTH) || (account->latest->gc_disabled && is_much)) {
        struct leak_finding finding = garbage_finding(account, FINDING_GC_DISABLED, bytes, place);
        finding.bytes_per_hour = is_off ? account_per_hour(account, bytes) : 0;
        account_add(account, finding,
                    "The GC is disabled, so %s of garbage was not collected. Search the code for "
                    "GC.disable, and call GC.enable in an ensure clause, so that an exception "
                    "cannot skip it.",
                    figure_bytes(bytes).text);
    } else if (is_much && native > bytes / 2) {
        account_add(account, garbage_finding(account, FINDING_GARBAGE, bytes, place),
                    "About %s was allocated with objects that are dead but not yet collected. Ruby "
                    "cannot measure it, and may start no GC for it. Close or free such objects "
                    "after use, or call GC.start. If the memory stays after that, C code leaks it.",
                    figure_bytes(bytes).text);
    } else if (is_much) {
        account_add(account, garbage_finding(account, FINDING_GARBAGE, bytes, place),
                    "%s of dead objects await %s. Nothing leaks, but the process stays this large "
                    "until then. Work in smaller pieces, or call GC.start after the work that "
                    "makes them.",
                    figure_bytes(bytes).text, old > bytes / 2 ? "a major GC" : "the next GC");
    }
}

void explain_by_free_space(struct account *account)
{
    const struct footprint *before = account->first_footprint;
    if (!before->known)
        return;
    uint64_t in_malloc =
        MIN(rise(before->malloc_free, account->footprint.malloc_free), account->rest);
    account_explain(account, in_malloc);
    uint64_t in_slots = MIN(rise(before->free_slots, account->footprint.free_slots), account->rest);
    account_explain(account, in_slots);
    /* Ruby 2.6 to 3.2 fill their transient heap, whatever the program does. */
    account_explain(account, rise(before->transient_heap, account->footprint.transient_heap));
    /* A heap that grows gets free slots in proportion, and a table that grows leaves a hole. */
    uint64_t expected = rise(account->leaks->before.bytes, account->leaks->after.bytes);
    struct leak_finding finding = {.kind = FINDING_FRAGMENTATION, .bytes = in_malloc + in_slots};
    if (finding.bytes < account->min_bytes + account->swing + expected)
        return;
    if (in_malloc > in_slots)
        account_add(
            account, finding,
            "The process grew by %s that is free again, but that malloc has not given back. "
            "Later allocations reuse it. Lower the peak that caused it, call malloc_trim after "
            "that work, or set MALLOC_ARENA_MAX=2 if there are many threads.",
            figure_bytes(finding.bytes).text);
    else
        account_add(account, finding,
                    "The process grew by %s that is free again, mostly slots in Ruby's heap, which "
                    "grew for a peak of objects. Later objects reuse them. Lower that peak by "
                    "working in batches. From Ruby 3.3, Process.warmup gives most of them back.",
                    figure_bytes(finding.bytes).text);
}
