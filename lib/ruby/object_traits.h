/* What the walker needs to know by version number. An unknown series is taken for the newest. */
#pragma once

#include "abi/walker.h"

struct object_traits object_traits(int series);
