#include "views/report/formats.h"

const struct format report_formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {.name = "text",
                     .default_rows = 30,
                     .for_people = true,
                     .ranks_groups = true,
                     .has_notes = true,
                     .write = text_write},
    [FORMAT_YAML] = {.name = "yaml",
                     .ranks_groups = true,
                     .has_notes = true,
                     .write = structured_write},
    [FORMAT_JSON] = {.name = "json",
                     .ranks_groups = true,
                     .has_notes = true,
                     .write = structured_write},
    [FORMAT_STATS] = {.name = "stats",
                      .ranks_groups = true,
                      .retained_sites_only = true,
                      .one_measure = true,
                      .write = stats_write},
    [FORMAT_HTML] = {.name = "html",
                     .usual_file = "report.html",
                     .for_people = true,
                     .has_notes = true,
                     .write = html_write},
    [FORMAT_PPROF] = {.name = "pprof",
                      .usual_file = "profile.pb.gz",
                      .viewer = "go tool pprof -http localhost:",
                      .whole_stacks = true,
                      .write = pprof_write},
    [FORMAT_SPEEDSCOPE] = {.name = "speedscope",
                           .usual_file = "profile.speedscope.json",
                           .viewer = "speedscope",
                           .whole_stacks = true,
                           .write = speedscope_write},
    [FORMAT_FOLDED] = {.name = "folded",
                       .viewer = "speedscope",
                       .whole_stacks = true,
                       .one_measure = true,
                       .write = folded_write},
};

const char *const *format_names(void)
{
    static const char *names[FORMAT_COUNT + 1];
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        names[i] = report_formats[i].name;
    return names;
}
