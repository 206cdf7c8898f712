/* Places and sites as text that is safe for a terminal. The caller frees each result. */
#pragma once

#include "analysis/grouping.h"

/* As in "rack-3.1.8/lib/rack.rb:12". A stand-in such as "(unattributed)" gets no line. */
char *text_of_place(const struct name *place, int32_t line);
/* As in "String at cache.rb:12". */
char *text_of_site(const struct group *site);
