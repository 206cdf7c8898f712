/* Labels for keys. A key can be a secret, so it is shown only if it looks like a name in code. */
#pragma once

#include <stdbool.h>

/* The keys of a larger hash are data, whatever they look like. */
#define MAX_HASH_OF_NAMES 200

bool looks_like_name(const char *key);
/* `[:key]` or `["key"]`; NULL if it may not be shown. The caller frees both results. */
char *label_of_key(const char *key, bool is_symbol, bool show_any);
char *label_of_fiber_local(const char *key, bool show_any);
