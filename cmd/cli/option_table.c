#include "cli/option_table.h"

#include "views/report/report.h"

const struct command_option override_options[] = {
    {.name = "ignore-seccomp",
     .help = "go ahead although the process's seccomp filter cannot be checked"},
    OPTION_UNTESTED_RUBY,
    {0},
};

const struct command_option snapshot_command_options[] = {
    {.name = "pause", .help = "if memory runs short, stop the process until its heap is read"},
    {.group = override_options},
    {0},
};

static const struct command_option common_options[] = {
    {.name = "verbose", .help = "log on standard error what memprof tries, chooses and rejects"},
    {0},
};

const char *const *data_format_names(void)
{
    static const char *names[FORMAT_JSON + 2];
    for (int format = FORMAT_TEXT; format <= FORMAT_JSON; format++)
        names[format] = report_formats[format].name;
    return names;
}

GPtrArray *options_in(const struct command_option *table)
{
    GPtrArray *options = g_ptr_array_new();
    for (const struct command_option *entry = table; entry && (entry->name || entry->group);
         entry++) {
        if (entry->group)
            g_ptr_array_extend_and_steal(options, options_in(entry->group));
        else
            g_ptr_array_add(options, (void *)entry);
    }
    return options;
}

GPtrArray *command_options(const struct command *command)
{
    GPtrArray *options = options_in(command->options);
    g_ptr_array_extend_and_steal(options, options_in(common_options));
    return options;
}

const char *const *option_choices(const struct command_option *option)
{
    static const char *const none[] = {NULL};
    if (option->get_choices)
        return option->get_choices();
    return option->choices ? option->choices : none;
}
