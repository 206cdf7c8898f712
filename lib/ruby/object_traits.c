#include "ruby/object_traits.h"

#include <glib.h>

#include "ruby/versions.h"

struct object_traits object_traits(int series)
{
    if (!series)
        series = G_MAXINT;
    return (struct object_traits){.kind_mask = version_traits(series).kind_mask,
                                  .shared_flag = series >= 304 ? 1U << 12 : 1U << 14,
                                  .array_length_mask = series >= 302 ? 127 : 3,
                                  .locals_after_fiber = series >= 400   ? 4
                                                        : series >= 205 ? 2
                                                                        : 0,
                                  .iseq_body = (uint8_t)version_common_layout(series).iseq_body,
                                  .string_length_in_flags = series < 302,
                                  .env_is_data = series < 204,
                                  .locals_in_id_table = series >= 300,
                                  .has_fiber_storage = series >= 302,
                                  .has_compaction_count = series >= 207,
                                  .page_bytes = series >= 302 ? 1U << 16 : 1U << 14};
}
