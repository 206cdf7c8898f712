/* Finds out what each part of an address space is used for. */
#pragma once

#include "maps/address_space.h"

/* The name of its region. */
#define TRANSIENT_HEAP "transient heap"

/* Needs the space's maps, areas, VM and modules. Fills in its heap, its malloc and its warnings. */
void classify_claim_all(struct address_space *space, struct claims *claims);
