/* Saves the sample profile with the sections that it lacks, for the fuzzer to start from. */
#include "profile/profile_file.h"
#include "profile/trace_remarks.h"
#include "profile_fixtures.h"

int main(int argc, char **argv)
{
    SCOPED(profile) profile = sample_profile();
    for (guint i = 0; i < profile->processes->len; i++) {
        struct process_profile *process = profile->processes->pdata[i];
        add_native_row(process, 1, "xmlParse", 4096 << i, 1024);
        add_trace(process, "gc", "", "calls", 3 + i);
        add_trace(process, "fd", "read", "calls", 5);
        add_trace(process, "fd", i ? "poll" : "write", "calls", 7);
        traces_remark(process->traces, "fd", TRACE_NOTES, "a note");
    }
    return argc == 2 && succeeded(profile_save(profile, argv[1])) ? 0 : 1;
}
