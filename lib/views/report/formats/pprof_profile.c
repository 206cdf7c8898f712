#include "views/report/formats/pprof_profile.h"

#include "analysis/places.h"
#include "render/figures.h"
#include "views/report/formats/pprof_stream.h"

#define COMMENT_ROOM 512 /* for the one that pprof_profile_fit() adds */

/* The first four are Go's. */
static const char *const type_names[SORT_COUNT] = {
    [SORT_ALLOCATED] = "alloc_objects",
    [SORT_ALLOCATED_BYTES] = "alloc_space",
    [SORT_RETAINED] = "inuse_objects",
    [SORT_BYTES] = "inuse_space",
    [SORT_SURVIVORS] = "survivor_objects",
    [SORT_SURVIVOR_BYTES] = "survivor_space",
    [SORT_PEAK] = "peak_space",
};

struct writer {
    const struct pprof_profile *profile;
    struct pprof_stream *stream;
    uint32_t *frame_locations; /* by a frame's id; 0 until it is written */
    uint32_t *locations;       /* of the sample being written */
};

static void put_type(struct writer *writer, enum report_sort measure)
{
    Pprof__ValueType value_type = PPROF__VALUE_TYPE__INIT;
    value_type.type = pprof_text(writer->stream, type_names[measure]);
    value_type.unit =
        pprof_text(writer->stream, measure_kinds[measure].is_bytes ? "bytes" : "count");
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.n_sample_types = 1;
    piece.sample_types = (Pprof__ValueType *[]){&value_type};
    piece.default_sample_type = measure == writer->profile->default_type ? value_type.type : 0;
    pprof_put(writer->stream, &piece);
}

static void put_summary(struct writer *writer)
{
    const struct pprof_profile *profile = writer->profile;
    g_autofree uint32_t *comments = g_new(uint32_t, profile->comments->len);
    for (guint i = 0; i < profile->comments->len; i++)
        comments[i] = pprof_text(writer->stream, profile->comments->pdata[i]);

    /* Stores such as Pyroscope tell a memory profile by this type. */
    Pprof__ValueType period_type = PPROF__VALUE_TYPE__INIT;
    period_type.type = pprof_text(writer->stream, "space");
    period_type.unit = pprof_text(writer->stream, "bytes");
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.time_nanos = count_signed(profile->time);
    piece.duration_nanos = count_signed(profile->duration);
    piece.period_type = &period_type;
    piece.period = count_signed(profile->period);
    piece.n_comments = profile->comments->len;
    piece.comments = comments;
    pprof_put(writer->stream, &piece);
}

static uint32_t location_of(struct writer *writer, struct pprof_place place)
{
    if (writer->profile->for_scraper)
        place.address = pprof_digest(place.function, place.file, place.line) >> 1;
    return pprof_location(writer->stream, &place);
}

static uint32_t location_of_frame(struct writer *writer, const struct frame *frame)
{
    uint32_t *location = &writer->frame_locations[frame->id];
    if (!*location) {
        const struct name *title = catalog_frame_title(writer->profile->catalog, frame);
        *location = location_of(writer, (struct pprof_place){.function = title,
                                                             .file = frame->file,
                                                             .line = frame->line,
                                                             .module = frame->module});
    }
    return *location;
}

/* A site without a stack has no method, so its place serves as the function's name. */
static uint32_t location_of_site(struct writer *writer, const struct pprof_sample *site)
{
    g_autofree char *text = text_of_place(site->place, site->line);
    const struct name *name = catalog_intern(writer->profile->catalog, text);
    return location_of(
        writer, (struct pprof_place){.function = name, .file = site->place, .line = site->line});
}

static void put_sample(struct writer *writer, const struct pprof_sample *source)
{
    const struct pprof_profile *profile = writer->profile;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.locations = writer->locations;
    Pprof__Label label = PPROF__LABEL__INIT;
    sample.labels = (Pprof__Label *[]){&label};
    bool has_class = source->class_name && *source->class_name->shown;
    if (has_class && profile->for_scraper) {
        sample.locations[sample.n_locations++] =
            location_of(writer, (struct pprof_place){.function = source->class_name});
    } else if (has_class) {
        label.key = pprof_text(writer->stream, "class");
        label.text = pprof_name(writer->stream, source->class_name);
        sample.n_labels = 1;
    }

    const struct frame *innermost = source->stack ? source->stack->frame : NULL;
    if (source->place && (!innermost || innermost->file != source->place))
        sample.locations[sample.n_locations++] = location_of_site(writer, source);
    for (const struct stack *stack = source->stack; stack; stack = stack->caller)
        sample.locations[sample.n_locations++] = location_of_frame(writer, stack->frame);

    int64_t values[SORT_COUNT];
    for (size_t i = 0; i < profile->type_count; i++)
        values[i] = source->values[profile->types[i]];
    sample.n_values = profile->type_count;
    sample.values = values;
    pprof_put_sample(writer->stream, &sample);
}

/* With no `out` it only gives the size. */
static struct error *write_or_measure(const struct pprof_profile *profile, FILE *out,
                                      uint64_t *size)
{
    g_autofree uint32_t *frame_locations = g_new0(uint32_t, catalog_frame_limit(profile->catalog));
    g_autofree uint32_t *locations = g_new(uint32_t, PROFILE_MAX_STACK_DEPTH + 2);
    struct writer writer = {profile, pprof_stream_create(profile->catalog, "ruby", out),
                            frame_locations, locations};
    for (size_t i = 0; i < profile->type_count; i++)
        put_type(&writer, profile->types[i]);
    put_summary(&writer);
    for (guint i = 0; i < profile->samples->len && !(out && ferror(out)); i++) {
        put_sample(&writer, &g_array_index(profile->samples, struct pprof_sample, i));
        if (out && profile->progress && i % 256 == 0)
            profile->progress(i, profile->samples->len);
    }
    return pprof_stream_finish(writer.stream, size);
}

struct error *pprof_profile_write(const struct pprof_profile *profile, FILE *out)
{
    uint64_t size;
    return write_or_measure(profile, out, &size);
}

const char *pprof_profile_fit(struct pprof_profile *profile, size_t spare_bytes)
{
    g_autoptr(GArray) all = profile->samples;
    guint whole;
    for (guint limit = MIN(all->len, PPROF_MAX_SAMPLES);;) {
        profile->samples = pprof_samples_fold(all, profile->catalog, limit, &whole);
        uint64_t size = 0;
        error_destroy(write_or_measure(profile, NULL, &size));
        size += profile->samples->len * spare_bytes + COMMENT_ROOM;
        if (size <= PPROF_MAX_BYTES || limit <= 1)
            break;
        g_array_unref(profile->samples);
        /* A tenth less than in proportion, since the names shrink more slowly than the samples. */
        limit = MAX(1, (guint)((uint64_t)limit * PPROF_MAX_BYTES / size * 9 / 10));
    }
    if (whole == all->len)
        return NULL;
    char *comment = g_strdup_printf(
        "the lightest %s of %s stacks are folded into " OTHER_STACKS
        ", to fit the limits of profile stores, so the totals stand but callers' figures are low",
        figure_count(all->len - whole).text, figure_count(all->len).text);
    g_ptr_array_add(profile->comments, comment);
    return comment;
}
