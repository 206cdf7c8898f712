#include "ruby/versions.h"

#include <glib.h>

#include "base/fault.h"

struct version_traits version_traits(int series)
{
    if (!series)
        series = G_MAXINT;
    return (struct version_traits){.has_ractors = series >= 300,
                                   .has_env_flags = series >= 204,
                                   .has_execution_context = series >= 205,
                                   .names_classes_by_id = series < 207,
                                   .names_classes_under_lock = series == 302,
                                   .compacts_behind_barrier = series >= 300,
                                   .moved_destination = series == 207 ? 8 : 16,
                                   .advances_pc_late = series >= 206 && series <= 302,
                                   .names_classes_in_table = series < 302,
                                   .has_transient_heap = series >= 206 && series <= 302,
                                   .has_thread_events = series >= 302,
                                   .jit = series >= 302   ? JIT_IN_RUST
                                          : series == 301 ? JIT_IN_C
                                                          : JIT_NONE,
                                   .has_open_tables = series >= 204,
                                   .strings_have_length = series >= 302,
                                   .singleton_flag = series >= 304 ? 1U << 13 : 1U << 12,
                                   .line_bias = series >= 205,
                                   .kind_mask = series >= 205 ? KIND_MASK : IMEMO_KIND(7) | T_MASK};
}

/* BASE_SLOT_SIZE in gc.c, or before 3.2 sizeof(RVALUE). Larger slots are multiples of it. */
static struct slot_sizes version_slot_sizes(int series)
{
    /* Where headers give their slots' size, these looser bounds are true too. */
    if (series >= 301 && fault_is_set("small-slots"))
        return (struct slot_sizes){.smallest = MIN_SLOT_SIZE, .step = sizeof(VALUE)};
    return (struct slot_sizes){.smallest = USUAL_SLOT_SIZE, .step = USUAL_SLOT_SIZE};
}

static bool has_known_objects(int series)
{
    return series >= OLDEST_SERIES && version_is_tested(series) && !fault_is_set("unknown-objects");
}

static struct size_traits version_size_traits(int series)
{
    struct size_traits traits = {.array_root_flag = 1U << (FL_USHIFT + (series >= 302 ? 12 : 5)),
                                 .struct_length_mask = (series >= 303 ? 127U : 3U)
                                                       << (FL_USHIFT + 1)};
    if (!has_known_objects(series))
        return traits;
    traits.hashes = series >= 303   ? HASHES_EMBEDDED
                    : series >= 207 ? HASHES_SMALL
                    : series == 206 ? HASHES_SMALL_2_6
                    : series >= 204 ? HASHES_OPEN
                                    : HASHES_CHAINED;
    traits.fields = series >= 400   ? FIELDS_BY_FLAGGED_SHAPE
                    : series >= 303 ? FIELDS_BY_SHAPE
                    : series == 302 ? FIELDS_BY_SHAPE_IN_VM
                                    : FIELDS_COUNTED;
    traits.complex_shape = series >= 304 ? 2 : 11;
    traits.shape_size = series >= 303 ? 40 : 32;
    traits.shape_capacity = series >= 400 ? 30 : 20;
    return traits;
}

/* struct heap_page in gc.c */
static struct age_traits version_age_traits(int series)
{
    static const struct {
        int since;
        struct age_traits traits;
    } layouts[] = {
        {304, {.page_start = 40, .page_flags = 12, .bitmaps = 72, .in_bitmap = true}},
        {303, {.page_start = 32, .page_flags = 12, .bitmaps = 64, .in_bitmap = true}},
        {302, {.page_start = 32, .page_flags = 8, .bitmaps = 64}},
        {301, {.page_start = 32, .page_flags = 12, .bitmaps = 64}},
        {206, {.page_start = 24, .page_flags = 8, .bitmaps = 56}},
        {204, {.page_start = 32, .page_flags = 16, .bitmaps = 56}},
        {203, {.page_start = 48, .page_flags = 36, .bitmaps = 72}},
    };
    for (size_t i = 0; has_known_objects(series) && i < G_N_ELEMENTS(layouts); i++) {
        if (series >= layouts[i].since)
            return layouts[i].traits;
    }
    return (struct age_traits){0};
}

struct object_traits version_object_traits(int series)
{
    if (!series)
        series = G_MAXINT;
    return (struct object_traits){.kind_mask = version_traits(series).kind_mask,
                                  .shared_flag = series >= 304 ? 1U << 12 : 1U << 14,
                                  .promoted_flag = series >= 303 ? 0x20 : 0x40,
                                  .fields_kind = series >= 400 ? IMEMO_KIND(13) : 0,
                                  .array_length_mask = series >= 302 ? 127 : 3,
                                  .locals_after_fiber = series >= 400   ? 4
                                                        : series >= 205 ? 2
                                                                        : 0,
                                  .iseq_body = (uint8_t)version_common_layout(series).iseq_body,
                                  .string_length_in_flags =
                                      !version_traits(series).strings_have_length,
                                  .env_is_data = series < 204,
                                  .locals_in_id_table = series >= 300,
                                  .has_fiber_storage = series >= 302,
                                  .has_compaction_count = series >= 207,
                                  .roots_lack_finalizers = series >= 304,
                                  .slots = version_slot_sizes(series),
                                  .page_bytes = series >= 302 ? 1U << 16 : 1U << 14,
                                  .sizes = version_size_traits(series),
                                  .ages = version_age_traits(series)};
}

int version_series(const char *version)
{
    char *rest;
    uint64_t major = g_ascii_strtoull(version, &rest, 10);
    uint64_t minor = *rest == '.' ? g_ascii_strtoull(rest + 1, NULL, 10) : UINT64_MAX;
    return major < 100 && minor < 100 ? (int)(major * 100 + minor) : 0;
}

struct vm_layout version_common_layout(int series)
{
    uint32_t stack = version_traits(series).has_execution_context ? 0 : 32;
    return (struct vm_layout){.context_stack = stack,
                              .context_stack_size = stack + 8,
                              .context_frame = stack + 16,
                              .thread_ractor = version_traits(series).has_ractors ? 24 : 0,
                              .frame_pc = 0,
                              .frame_iseq = 16,
                              .frame_self = 24,
                              .frame_ep = 32,
                              .iseq_body = 16,
                              .body_size = 4,
                              .body_code = 8,
                              .method_entry_definition = 16,
                              .method_entry_owner = 32,
                              /* Until 2.5 the bit fields before the body took two words. */
                              .definition_id = series && series < 205 ? 40 : 32};
}

bool version_builtin_layout(int series, struct vm_layout *layout)
{
    static const struct {
        int series;
        uint32_t frame_size;
        uint32_t context_thread;
    } known[] = {
        {203, 64, 0},  {204, 48, 0},  {205, 48, 0},  {206, 56, 0},  {207, 56, 0},  {300, 56, 56},
        {301, 64, 48}, {302, 64, 48}, {303, 56, 48}, {304, 56, 48}, {400, 56, 48},
    };
    size_t i = 0;
    while (i < G_N_ELEMENTS(known) && known[i].series != series)
        i++;
    if (i == G_N_ELEMENTS(known))
        return false;

    *layout = version_common_layout(series);
    layout->frame_size = known[i].frame_size;
    layout->context_thread = known[i].context_thread;
    if (series == 203) {
        layout->frame_self = 32;
        layout->frame_ep = 40;
        layout->body_size = 12;
        layout->body_code = 16;
    }
    return true;
}

struct gc_layout version_gc_layout(int series)
{
    if (!version_is_tested(series))
        return (struct gc_layout){.minor = -56};
    if (series >= 303)
        return (struct gc_layout){.minor = -56, .compactions = -40, .clocks = {8, 32}};
    if (series >= 300)
        return (struct gc_layout){.minor = -56,
                                  .compactions = -40,
                                  .clocks = {series == 302   ? 16
                                             : series == 301 ? 32
                                                             : 0}};
    if (series == 207)
        return (struct gc_layout){.minor = -48, .compactions = -32};
    return (struct gc_layout){.minor = series >= OLDEST_SERIES ? -40 : 0};
}

uint32_t version_context_tag(int series)
{
    return version_traits(series).has_execution_context ? 24 : 0;
}

const char *version_imemo_name(int series, uint32_t sort)
{
    static const char *const common[8] = {"env",   "cref", "svar", "throw_data",
                                          "ifunc", "memo", "ment", "iseq"};
    static const char *const before_4[8] = {"tmpbuf",   "ast",       "parser_strterm",
                                            "callinfo", "callcache", "constcache"};
    static const char *const in_4_0[8] = {"tmpbuf",    "cvar_entry", "callinfo",
                                          "callcache", "constcache", "fields"};
    if (sort < 8)
        return common[sort];
    if (series == 205 && sort == 8)
        return "alloc";
    if (series >= 205 && series < 400)
        return before_4[sort - 8];
    return series == 400 ? in_4_0[sort - 8] : NULL;
}

char *version_kind_name(int series, uint32_t kind)
{
#define USUAL_CLASS(name, number, usual_class) [T_##name] = (usual_class),
    static const char *const hidden[T_MASK + 1] = {FOR_EACH_RUBY_TYPE(USUAL_CLASS)};
    uint32_t type = kind & T_MASK;
    uint32_t sort = (kind & KIND_MASK) >> FL_USHIFT;
    if (type == T_IMEMO && version_imemo_name(series, sort))
        return g_strdup_printf("(imemo %s)", version_imemo_name(series, sort));
    if (type == T_IMEMO)
        return g_strdup_printf("(imemo %u)", sort);
    if (hidden[type])
        return g_strdup_printf("(hidden %s)", hidden[type]);
    return g_strdup(type == T_ICLASS ? "(iclass)" : type == T_NODE ? "(node)" : "(unknown)");
}
