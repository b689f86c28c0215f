/* quantd measure: each column's importance, and each matrix's sensitivity. */
#pragma once

#include "server/measure/session.h"

bool measure(struct session *);
