#pragma once

#include "base/error.h"

/* Fails if the kernel, or what stands in for one, lacks what recordings and holds need. */
MUST_CHECK struct error *kernel_check(void);
