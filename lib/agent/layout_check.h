#pragma once

#include "agent/agent.h"

/*
 * Compares what the offsets give with what Ruby's API says, without trusting any pointer. Sets the
 * route to ROUTE_API on a mismatch, and to ROUTE_DIRECT after enough matches. Returns whether the
 * frames can be read directly for the allocation in hand.
 */
bool layout_check(void);
