/* pprof's format, with the sample types of Go's heap profiles, which profile stores know. */
#include "analysis/counts.h"
#include "analysis/samples.h"
#include "views/report/formats.h"
#include "views/report/formats/pprof_stream.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"

struct sample_type {
    const char *name;
    enum report_sort measure;
};

/* The first four have Go's names. Scripts pick types by number too, so new ones go at the end. */
static const struct sample_type all_types[SORT_COUNT] = {
    {"alloc_objects", SORT_ALLOCATED},
    {"inuse_objects", SORT_RETAINED},
    {"inuse_space", SORT_BYTES},
    {"alloc_space", SORT_ALLOCATED_BYTES},
    {"survivor_objects", SORT_SURVIVORS},
    {"survivor_space", SORT_SURVIVOR_BYTES},
    {"peak_space", SORT_PEAK},
};

struct writer {
    const struct report *report;
    struct pprof_stream *stream;
    struct sample_type types[SORT_COUNT];
    size_t type_count;
    uint32_t *frame_locations; /* by a frame's id; 0 until it is written */
    uint32_t *locations;       /* of the sample being written */
};

static void choose_types(struct writer *writer)
{
    const struct report *report = writer->report;
    if (report->options.native) {
        writer->types[writer->type_count++] =
            (struct sample_type){"alloc_space", SORT_ALLOCATED_BYTES};
        writer->types[writer->type_count++] = (struct sample_type){"inuse_space", SORT_BYTES};
        return;
    }
    for (size_t i = 0; i < SORT_COUNT; i++) {
        if (report->totals.known[all_types[i].measure])
            writer->types[writer->type_count++] = all_types[i];
    }
}

static void put_type(struct writer *writer, const struct sample_type *type, bool is_default)
{
    Pprof__ValueType value_type = PPROF__VALUE_TYPE__INIT;
    value_type.type = pprof_text(writer->stream, type->name);
    value_type.unit =
        pprof_text(writer->stream, measure_kinds[type->measure].is_bytes ? "bytes" : "count");
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.n_sample_types = 1;
    piece.sample_types = (Pprof__ValueType *[]){&value_type};
    piece.default_sample_type = is_default ? value_type.type : 0;
    pprof_put(writer->stream, &piece);
}

static void put_types(struct writer *writer)
{
    const struct report_options *options = &writer->report->options;
    enum report_sort chosen = options->native ? native_measure(options->sort) : options->sort;
    for (size_t i = 0; i < writer->type_count; i++)
        put_type(writer, &writer->types[i], writer->types[i].measure == chosen);
}

static void put_summary(struct writer *writer)
{
    const struct report *report = writer->report;
    g_autoptr(GPtrArray) sentences = report_warnings(report->profile);
    g_ptr_array_insert(sentences, 0, sentence_of_process(report->profile));
    char *caveat = report_caveat(report->profile, &report->options);
    if (caveat)
        g_ptr_array_add(sentences, caveat);
    g_autofree uint32_t *comments = g_new(uint32_t, sentences->len);
    for (guint i = 0; i < sentences->len; i++)
        comments[i] = pprof_text(writer->stream, sentences->pdata[i]);

    /* Stores such as Pyroscope tell a memory profile by this type. */
    Pprof__ValueType period_type = PPROF__VALUE_TYPE__INIT;
    period_type.type = pprof_text(writer->stream, "space");
    period_type.unit = pprof_text(writer->stream, "bytes");
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.time_nanos = count_signed(report->first->started_at);
    piece.duration_nanos = count_signed(report->first->duration);
    piece.period_type = &period_type;
    piece.period = report->options.native ? count_signed(report->first->native.interval) : 1;
    piece.n_comments = sentences->len;
    piece.comments = comments;
    pprof_put(writer->stream, &piece);
}

static uint32_t location_of_frame(struct writer *writer, const struct frame *frame)
{
    uint32_t *location = &writer->frame_locations[frame->id];
    if (!*location)
        *location =
            pprof_location(writer->stream, catalog_frame_title(writer->report->catalog, frame),
                           frame->file, frame->line, frame->module);
    return *location;
}

/* A site without a stack has no method, so its place serves as the function's name. */
static uint32_t location_of_site(struct writer *writer, const struct group *site)
{
    g_autofree char *name = text_of_place(site->place, site->line);
    return pprof_location(writer->stream, catalog_intern(writer->report->catalog, name),
                          site->place, site->line, NULL);
}

static void put_sample(struct writer *writer, const struct group *group, uint32_t class_key)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.locations = writer->locations;
    const struct frame *innermost = group->stack ? group->stack->frame : NULL;
    if (group->place && (!innermost || innermost->file != group->place))
        sample.locations[sample.n_locations++] = location_of_site(writer, group);
    for (const struct stack *stack = group->stack; stack; stack = stack->caller)
        sample.locations[sample.n_locations++] = location_of_frame(writer, stack->frame);

    int64_t values[SORT_COUNT];
    for (size_t i = 0; i < writer->type_count; i++)
        values[i] = count_signed(group->counts[writer->types[i].measure]);
    sample.n_values = writer->type_count;
    sample.values = values;

    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = class_key;
    label.text = group->class_name ? pprof_name(writer->stream, group->class_name) : 0;
    sample.n_labels = label.text ? 1 : 0;
    sample.labels = (Pprof__Label *[]){&label};
    pprof_put_sample(writer->stream, &sample);
}

struct error *pprof_write(const struct report *report, FILE *out)
{
    g_autoptr(GArray) samples = samples_of_report(report, report->options.native);
    g_autofree uint32_t *frame_locations = g_new0(uint32_t, catalog_frame_limit(report->catalog));
    g_autofree uint32_t *locations = g_new(uint32_t, PROFILE_MAX_STACK_DEPTH + 1);
    struct writer writer = {.report = report,
                            .stream = pprof_stream_create(report->catalog, "ruby", out),
                            .frame_locations = frame_locations,
                            .locations = locations};
    choose_types(&writer);
    put_types(&writer);
    put_summary(&writer);
    uint32_t class_key = pprof_text(writer.stream, "class");
    for (guint i = 0; i < samples->len && !ferror(out); i++) {
        put_sample(&writer, &g_array_index(samples, struct group, i), class_key);
        report_progress(report, i, samples->len);
    }
    return pprof_stream_finish(writer.stream);
}
