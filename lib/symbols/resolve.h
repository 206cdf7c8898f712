/* Gives the C frames of a profile their names, from the modules' files or their debug files. */
#pragma once

#include "debuginfo/debug_file.h"
#include "profile/profile.h"

struct resolve_options {
    bool interpreter_frames; /* keep the C frames of Ruby itself */
    /* Opens a file as the recorded process sees it, if that is still there. May be NULL. */
    int (*open_in_target)(void *context, const char *path);
    void *context;
};

/*
 * Gives each native row a new stack, with a frame for each inlined call. A frame that nothing names
 * reads "module+offset", and the profile's `notes` say why.
 */
void profile_resolve(struct process_profile *process, const struct resolve_options *options);
/* "libz.so.1+0x3f20". The caller frees it. */
char *unnamed_function(const char *module_path, uint64_t address);
