#include "recording/attach.h"

#include <inttypes.h>

#include "abi/geometry.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "inject/install.h"
#include "inject/uninstall.h"
#include "process/headroom.h"
#include "process/obstacles/kernel.h"
#include "process/room.h"
#include "recording/keeper_control.h"
#include "recording/reading.h"
#include "tables/decode.h"
#include "tables/traces.h"

#define CHECK_LOCK_TIMEOUT SECONDS(2)

/* Replaces any older profile at that path at once, so that it is not mistaken for this one. */
static struct error *save_first_checkpoint(const struct recording *recording, int shared_fd)
{
    struct table_source source = {shared_fd, 0, recording->options.max_memory, recording->id};
    SCOPED(process_profile) profile = NULL;
    TRY(tables_to_profile(&source, NULL, &profile));
    TRY(trace_tables_dump(&source, NULL, profile->traces));
    profile->pid = recording->pid;
    profile->command = process_command(recording->pid);
    profile->title = process_public_title(recording->pid);
    profile->state = STATE_ATTACHED;
    return recording_save_checkpoint(recording, profile);
}

/* Called once the hooks are in, so that the recording is never shorter than was asked. */
static struct error *start_clock(struct recording *recording, uint64_t duration)
{
    if (!duration || recording->options.deadline)
        return NULL;
    recording->options.deadline = clock_since_boot() + duration;
    return store_save(recording);
}

static struct installation installation_for(const struct plan *plan,
                                            const struct attach_request *request,
                                            const struct recording *recording)
{
    const struct recording_options *options = &request->options;
    uint64_t since = request->unobserved_since;
    struct installation installation = {
        .session = {.id = recording->id,
                    .unobserved = since ? clock_since_boot() - since : 0,
                    .sample = options->sample,
                    .stacks = options->stacks,
                    .thins_stacks = options->thins_stacks,
                    .layout_source = plan->findings.source,
                    .follows_children = options->children},
        .max_memory = recording->options.max_memory,
        .ignore_seccomp = options->ignore_seccomp,
        .skips_buffers = request->skips_buffers,
        .tracing = tracers_start(plan->vm, options->tracers),
        .native.interval = options->native_interval,
        .readings.on = options->tracers};
    tracers_reset(&(struct traced){plan->process, &plan->findings.description.gc_count,
                                   &installation.tracing},
                  &installation.readings);
    g_strlcpy(installation.session.ruby_version, plan->vm->version,
              sizeof(installation.session.ruby_version));
    return installation;
}

static struct error *install_and_keep(struct plan *plan, const struct attach_request *request,
                                      struct recording *recording)
{
    const struct recording_options *options = &request->options;
    struct installation installation = installation_for(plan, request, recording);
    TRY(inject_install(plan, &installation));
    SCOPED_FD shared_fd = installation.shared_fd;

    fault_step();
    struct error *error = start_clock(recording, request->duration);
    if (!error)
        error = save_first_checkpoint(recording, shared_fd);
    fault_step();
    if (!error && request->shared_fd)
        *request->shared_fd = fd_steal(&shared_fd);
    else if (!error)
        error = keeper_start(recording, shared_fd);
    /* A keeper ends at once if its target has, and that is then the cause to name. */
    if (error && !process_is_same_program(plan->process)) {
        log_if_error(error, "after the process ended");
        return process_gone_error(plan->process);
    }
    if (error)
        log_if_error(inject_uninstall(plan->process,
                                      &(struct removal){.ignore_seccomp = options->ignore_seccomp}),
                     "undoing the failed attach");
    return error;
}

static bool competes_for_output(const struct recording *other, const struct recording *recording)
{
    return g_str_equal(other->output, recording->output) && recording_keeper_exists(other) &&
           recording_target_exists(other) && other->pid != recording->pid;
}

static struct error *check_output(const struct recording *recording)
{
    SCOPED(recording) other = store_find(competes_for_output, recording);
    if (other)
        return error_create("the recording of process %d is being saved to %s; choose another file",
                            other->pid, other->output);
    return file_check_replaceable(recording->output);
}

static struct error *check_not_watched(const struct plan *plan)
{
    const struct area *area = areas_recording(plan->areas);
    pid_t pid = plan->process->pid;
    if (!area || !area->control.gate || !id_is_of_watch(area->control.recording_id))
        return NULL;
    return error_create("process %d is already attached by `memprof watch`, and `memprof report "
                        "%d` shows its samples. For a recording of your own, run `memprof detach "
                        "%d` first; the watch resumes after yours",
                        pid, pid, pid);
}

struct error *recording_attach(struct process *process, const struct attach_request *request,
                               struct recording **result)
{
    TRY(process_lock(process, LOCK_TIMEOUT));
    SCOPED(plan) plan = NULL;
    TRY(plan_create(process, &plan));
    return recording_attach_planned(plan, request, result);
}

/* The refusals that need no analysis. Gives the recording that would start. */
static struct error *admit(const struct plan *plan, const struct attach_request *request,
                           struct recording **result)
{
    uint64_t max_memory = request->options.max_memory & ~(uint64_t)FIXED_SHARES;
    if (!headroom_reserving_is_free(plan->process))
        max_memory |= FIXED_SHARES;
    TRY(kernel_check());
    TRY(check_not_watched(plan));
    TRY(plan_check_obstacles(plan, max_memory));
    TRY(room_check_tasks(NULL, 1, SPARE_TASKS, "a recording"));
    TRY(store_check_folder());
    uint64_t id = request->id ? request->id : store_new_id();
    struct recording *recording = recording_create(plan->process, id, request->output);
    recording->options = request->options;
    recording->options.max_memory = max_memory;
    recording->master = request->master;
    recording->check_in_id = request->check_in.recording_id;
    recording->check_in_number = request->check_in.number;
    *result = recording;
    return NULL;
}

struct error *recording_check_attach(struct plan *plan, const struct attach_request *request,
                                     bool *seccomp_undecided)
{
    /* The analysis comes first, so that the plan has its findings even if attach is refused. */
    SCOPED(error) analysis = plan_complete(plan);
    if (!analysis)
        plan_note_limits(plan);
    SCOPED(recording) recording = NULL;
    TRY(admit(plan, request, &recording));
    TRY(g_steal_pointer(&analysis));
    struct installation installation = installation_for(plan, request, recording);
    TRY(process_lock(plan->process, CHECK_LOCK_TIMEOUT));
    struct error *error = inject_check(plan, &installation, seccomp_undecided);
    process_unlock(plan->process);
    return error;
}

struct error *recording_attach_planned(struct plan *plan, const struct attach_request *request,
                                       struct recording **result)
{
    struct process *process = plan->process;
    TRY(process_lock(process, LOCK_TIMEOUT));
    SCOPED(recording) recording = NULL;
    TRY(admit(plan, request, &recording));
    TRY(store_create_folder());
    TRY(check_output(recording));
    plan->may_lack_allocators = request->may_lack_allocators;
    TRY(plan_complete(plan));
    TRY(store_save(recording));

    const struct recording_options *options = &recording->options;
    log_debug("starting recording %" PRIx64
              " of process %d: sample %u, stacks %u, tracers 0x%x, %" PRIu64
              " MiB of tables in %s shares, saved in %s",
              recording->id, process->pid, options->sample, options->stacks, options->tracers,
              options->max_memory >> 20, options->max_memory & FIXED_SHARES ? "fixed" : "flexible",
              recording->output);

    /* Ctrl-C or a blocked log from here on would leave a recording with no keeper. */
    sigset_t before = signals_block_all();
    log_defer();
    struct error *error = install_and_keep(plan, request, recording);
    if (error)
        store_remove(recording->id);
    else
        *result = g_steal_pointer(&recording);
    signals_restore(&before);
    log_resume();
    return error;
}
