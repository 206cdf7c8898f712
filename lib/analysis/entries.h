/* The unit of work that a stack belongs to, for --by entry. */
#pragma once

#include "analysis/catalog.h"

/* "IssuesController#index", "ExportJob#perform", "rake db:seed", or a method of the application. */
const struct name *entry_of_stack(struct catalog *catalog, const struct stack *stack);
