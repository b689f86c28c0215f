/* quantd compare: how far some files' predictions are from their source's. */
#pragma once

#include "server/measure/session.h"

bool compare(struct session *);
