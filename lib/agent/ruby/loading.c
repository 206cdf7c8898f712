#include "agent/ruby/loading.h"

#include "agent/core/cache.h"
#include "agent/core/tables.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/names.h"
#include "freestanding/bytes.h"

/* How far above the compiler Bootsnap's load_iseq may be. */
#define MAX_CACHE_FRAMES 16

enum loader {
    LOADER_NONE,
    LOADER_OF_SOURCE,   /* require, require_relative or load */
    LOADER_OF_COMPILED, /* a method of RubyVM::InstructionSequence */
};

static bool is_kernel(VALUE module)
{
    const char *name = is_module(module) ? module_name(module) : NULL;
    return name && text_equal(name, "Kernel");
}

static enum loader loader_of(uint64_t frame)
{
    const uint64_t *ids = control.learned.ids;
    VALUE method = frame_method_entry(frame);
    uint64_t id = method ? method_id(method) : 0;
    if (!id)
        return LOADER_NONE;
    if (id == ids[ID_LOAD_FROM_BINARY] || id == ids[ID_COMPILE_FILE])
        return LOADER_OF_COMPILED;
    bool is_load =
        id == ids[ID_LOAD] &&
        (is_kernel(frame_self(frame)) || is_kernel(word_at(method + VM.layout.method_entry_owner)));
    return is_load || id == ids[ID_REQUIRE] || id == ids[ID_REQUIRE_RELATIVE] ? LOADER_OF_SOURCE
                                                                              : LOADER_NONE;
}

/* The innermost loader among the C methods that `ruby_frame` has called, or 0. */
static uint64_t find_loader(uint64_t context, uint64_t ruby_frame, enum loader *loader)
{
    for (uint64_t frame = innermost_frame(context); frame < ruby_frame;
         frame += VM.layout.frame_size) {
        *loader = loader_of(frame);
        if (*loader)
            return frame;
    }
    return 0;
}

/* The receiver of a frame's call and then its arguments, on the VM's stack; or NULL. */
static const VALUE *call_operands(uint64_t context, uint64_t frame)
{
    uint64_t caller = frame + VM.layout.frame_size;
    uint64_t sp = caller < frames_end(context) ? word_at(caller + CONTROL_FRAME_SP) : 0;
    bool is_on_stack = sp >= word_at(context + VM.layout.context_stack) &&
                       sp + 2 * sizeof(VALUE) <= innermost_frame(context);
    return is_on_stack ? (const VALUE *)sp : NULL;
}

/* Ruby asks a cache of compiled code for a file by calling load_iseq with its path. */
static uint32_t file_being_fetched(uint64_t context, uint64_t frame)
{
    for (int i = 0; i < MAX_CACHE_FRAMES && frame < frames_end(context);
         i++, frame += VM.layout.frame_size) {
        if (!is_ruby_frame(frame)) {
            if (loader_of(frame) == LOADER_OF_SOURCE)
                return 0;
            continue;
        }
        const char *label = frame_pc(frame) ? frame_label(frame) : NULL;
        if (!label || !text_equal(label, "load_iseq"))
            continue;
        const VALUE *operands = call_operands(context, frame);
        /* The method's variables lie between the receiver and the frame's own stack pointer. */
        bool has_path = operands && operands[0] == frame_self(frame) &&
                        (uint64_t)&operands[1] < word_at(frame + CONTROL_FRAME_SP);
        const char *path = has_path ? text_of_value(operands[1]) : NULL;
        return path ? intern_text(path) : 0;
    }
    return 0;
}

/* Tells one call of a loader from the next at the same depth. Each reset changes it too. */
static uint64_t call_signature(uint64_t context, uint64_t frame)
{
    const VALUE *operands = call_operands(context, frame);
    uint64_t argument = operands ? operands[1] + frame_pc(frame + VM.layout.frame_size) : 0;
    return frame + argument * 2147483629 + ((uint64_t)control.wipes << ADDRESS_BITS);
}

static struct file_load *load_at(uint32_t lane, uint64_t frame)
{
    return &lane_memory(lane)->loads[frame / VM.layout.frame_size % MAX_FILE_LOADS];
}

struct loading loading_at(uint32_t lane, uint64_t context, uint64_t frame)
{
    enum loader loader;
    uint64_t found = find_loader(context, frame, &loader);
    if (!found)
        return (struct loading){0};
    if (loader == LOADER_OF_COMPILED)
        return (struct loading){true, file_being_fetched(context, found)};
    const struct file_load *load = load_at(lane, found);
    return (struct loading){true, load->call == call_signature(context, found) ? load->file : 0};
}

/*
 * A loader opens its source with rb_io_fdopen(), which allocates a File and then the String with
 * its path. That String is complete at the next allocation, and the File still holds it.
 */
void loading_note_object(uint32_t lane, uint64_t context, VALUE object)
{
    struct file_opening *opening = &lane_memory(lane)->opening;
    uint64_t seen = shared()->lanes[lane].seen;
    enum loader loader;
    if (object_type(object) == T_FILE) {
        uint64_t frame = find_loader(context, nearest_ruby_frame(context), &loader);
        if (frame && loader == LOADER_OF_SOURCE)
            *opening = (struct file_opening){.frame = frame,
                                             .call = call_signature(context, frame),
                                             .seen = seen,
                                             .generation = cache_generation()};
    } else if (opening->frame && seen == opening->seen + 1) {
        opening->path = object;
    } else if (opening->frame) {
        bool is_there = seen == opening->seen + 2 && opening->generation == cache_generation() &&
                        is_readable(opening->path, sizeof(struct RString));
        const char *path = is_there ? text_of_value(opening->path) : NULL;
        *load_at(lane, opening->frame) =
            (struct file_load){opening->call, path ? intern_text(path) : 0};
        opening->frame = 0;
    }
}
