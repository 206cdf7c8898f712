#pragma once

/* Adds the GC's time so far to the `gc_time` of the thread that set it off. */
void gc_charge_thread(void);
