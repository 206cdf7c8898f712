#include "views/list/list.h"

#include "render/document.h"
#include "render/figures.h"
#include "render/grid.h"

#define MAX_COMMAND_LENGTH 100

static void add_pid(struct grid *grid, pid_t pid)
{
    g_autofree char *text = g_strdup_printf("%d", pid);
    grid_add(grid, text);
}

static void write_processes(const GArray *processes, FILE *out)
{
    static const char *const headings[] = {"PID", "RUBY", "RSS", "STATE", "COMMAND", NULL};
    struct terminal terminal = terminal_of(out);
    if (!processes->len) {
        terminal_line(&terminal, NULL, STYLE_PLAIN, "No Ruby process can be attached.");
        return;
    }
    SCOPED(grid) grid = grid_create_headed(headings);
    grid_align_left(grid, 1);
    grid_align_left(grid, 3);
    for (guint i = 0; i < processes->len; i++) {
        const struct ruby_process *process = &g_array_index(processes, struct ruby_process, i);
        g_autofree char *command = g_strndup(process->command, MAX_COMMAND_LENGTH);
        add_pid(grid, process->pid);
        grid_add_name(grid, STYLE_PLAIN, process->version);
        grid_add(grid, figure_bytes(process->rss_bytes).text);
        grid_add(grid, process->attached ? "attached" : "-");
        grid_add_name(grid, STYLE_PLAIN, command);
    }
    terminal_line(&terminal, NULL, STYLE_HEADING, "Ruby processes");
    grid_write(grid, out);
}

static void write_recordings(const GArray *recordings, FILE *out)
{
    static const char *const headings[] = {"PID", "STATE", "STARTED", "COMMAND", "FILE", NULL};
    struct terminal terminal = terminal_of(out);
    fputc('\n', out);
    if (!recordings->len) {
        terminal_line(&terminal, NULL, STYLE_PLAIN, "There are no recordings.");
        return;
    }
    SCOPED(grid) grid = grid_create_headed(headings);
    grid_align_left(grid, 1);
    grid_align_left(grid, 3);
    for (guint i = 0; i < recordings->len; i++) {
        const struct recording_summary *entry =
            &g_array_index(recordings, struct recording_summary, i);
        add_pid(grid, entry->recording->pid);
        grid_add(grid, recording_state_name(entry->state));
        grid_add(grid, figure_date(entry->saved->started_at).text);
        grid_add_name(grid, STYLE_PLAIN, entry->saved->command);
        grid_add_name(grid, STYLE_PLAIN, entry->recording->output);
    }
    terminal_line(&terminal, NULL, STYLE_HEADING, "Recordings");
    grid_write(grid, out);
}

static void emit_process(struct emitter *emitter, const struct ruby_process *process)
{
    emit_row_begin(emitter, NULL);
    emit_int(emitter, "pid", process->pid);
    emit_string(emitter, "command", process->command);
    emit_string(emitter, "ruby", process->version);
    emit_uint(emitter, "rss_bytes", process->rss_bytes);
    emit_bool(emitter, "attached", process->attached);
    emit_map_end(emitter);
}

static void emit_recording(struct emitter *emitter, const struct recording_summary *entry)
{
    const struct recording *recording = entry->recording;
    emit_row_begin(emitter, NULL);
    emit_int(emitter, "pid", recording->pid);
    emit_string(emitter, "command", entry->saved->command);
    emit_string(emitter, "state", recording_state_name(entry->state));
    emit_string(emitter, "started_at", figure_date(entry->saved->started_at).text);
    emit_string(emitter, "file", recording->output);
    emit_unless_zero(emitter, "master_pid", (uint64_t)entry->master_pid);
    emit_unless_zero(emitter, "keeper_pid",
                     recording_keeper_exists(recording) ? (uint64_t)recording->keeper : 0);
    emit_map_end(emitter);
}

static struct error *emit_lists(enum report_format format, const GArray *processes,
                                const GArray *recordings, FILE *out)
{
    struct emitter *emitter = emitter_create(format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, NULL);
    emit_list_begin(emitter, "processes");
    for (guint i = 0; i < processes->len; i++)
        emit_process(emitter, &g_array_index(processes, struct ruby_process, i));
    emit_list_end(emitter);
    emit_list_begin(emitter, "recordings");
    for (guint i = 0; i < recordings->len; i++)
        emit_recording(emitter, &g_array_index(recordings, struct recording_summary, i));
    emit_list_end(emitter);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}

struct error *list_write(const GArray *processes, const GArray *recordings,
                         enum report_format format, FILE *out)
{
    if (format != FORMAT_TEXT)
        return emit_lists(format, processes, recordings, out);
    write_processes(processes, out);
    write_recordings(recordings, out);
    return NULL;
}
