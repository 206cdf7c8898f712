#include "messages.h"
#include "options.h"
#include "recording/survey.h"
#include "report/emitter.h"
#include "report/figures.h"

#define LONGEST_COMMAND 100

static void print_processes(const GArray *processes)
{
    if (!processes->len) {
        puts("No Ruby process can be attached.");
        return;
    }
    printf("Ruby processes\n%8s  %-8s %10s  %-9s %s\n", "PID", "RUBY", "RSS", "STATE", "COMMAND");
    for (guint i = 0; i < processes->len; i++) {
        const struct ruby_process *process = &g_array_index(processes, struct ruby_process, i);
        print_line(stdout, "%8d  %-8s %10s  %-9s %.*s", process->pid, process->version,
                   figure_bytes(process->rss_bytes).text, process->attached ? "attached" : "-",
                   LONGEST_COMMAND, process->command);
    }
}

static void print_recordings(const GArray *recordings)
{
    if (!recordings->len) {
        puts("\nThere are no recordings.");
        return;
    }
    printf("\nRecordings\n%8s  %-9s %-21s %-16s %s\n", "PID", "STATE", "STARTED", "COMMAND",
           "FILE");
    for (guint i = 0; i < recordings->len; i++) {
        const struct recording_summary *entry =
            &g_array_index(recordings, struct recording_summary, i);
        print_line(stdout, "%8d  %-9s %-21s %-16s %s", entry->record->pid,
                   recording_state_name(entry->state), figure_date(entry->saved->started_at).text,
                   entry->saved->command, entry->record->output);
    }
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

static void emit_pid(struct emitter *emitter, const char *key, pid_t pid)
{
    if (pid)
        emit_int(emitter, key, pid);
    else
        emit_null(emitter, key);
}

static void emit_recording(struct emitter *emitter, const struct recording_summary *entry)
{
    const struct record *record = entry->record;
    emit_row_begin(emitter, NULL);
    emit_int(emitter, "pid", record->pid);
    emit_string(emitter, "command", entry->saved->command);
    emit_string(emitter, "state", recording_state_name(entry->state));
    emit_string(emitter, "started_at", figure_date(entry->saved->started_at).text);
    emit_string(emitter, "file", record->output);
    emit_pid(emitter, "master_pid", entry->master_pid);
    emit_pid(emitter, "keeper_pid", record_keeper_exists(record) ? record->keeper : 0);
    emit_map_end(emitter);
}

static struct error *emit_lists(enum report_format format, const GArray *processes,
                                const GArray *recordings)
{
    struct emitter *emitter = emitter_create(format, stdout);
    emit_map_begin(emitter, NULL);
    emit_int(emitter, "memprof", 1);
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

static struct error *list(struct invocation *invocation)
{
    enum report_format format;
    TRY(option_data_format(invocation, &format));
    unsigned denied;
    g_autoptr(GArray) processes = survey_processes(&denied);
    g_autoptr(GArray) recordings = survey_recordings();
    if (format == FORMAT_TEXT) {
        print_processes(processes);
        print_recordings(recordings);
    } else {
        TRY(emit_lists(format, processes, recordings));
    }
    TRY(flush_output());
    if (denied)
        say("You may not trace %u other process%s that may be Ruby; try sudo.", denied,
            denied == 1 ? "" : "es");
    return NULL;
}

const struct command list_command = {
    .name = "list",
    .summary = "show the Ruby processes that can be attached, and the recordings",
    .usage = "[OPTIONS]",
    .help = "Shows the Ruby processes that you can attach to, and your recordings.\n"
            "\n"
            "  --format F          text (default), yaml or json\n",
    .options = (const struct option[]){{"format", required_argument, NULL, 0}, {0}},
    .run = list,
};
