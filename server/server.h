/* Starting and stopping the server. */
#pragma once

#include "server/state.h"

/* Starts serving, or says why not. Either way server_free() follows. */
bool server_start(struct server *, struct error *);
/* Deadlines and the return of spare memory: call this several times a second. */
void server_tick(struct server *, bool drop_idle);
void server_stop_accepting(struct server *);
/* Cuts any request that is still in flight. */
void server_free(struct server *);
