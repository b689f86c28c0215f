#pragma once

#include "server/route.h"

/* The page, with its style and script inside it: it must load without a token, in one request. */
void print_playground(struct page *);
