/* Turns a request's outcome into a response of libmicrohttpd's. */
#pragma once

#include "server/request_state.h"

/* Queues the request's error if it has one, else its job's reply or its route's page. */
enum MHD_Result respond(struct request *);

struct MHD_Response *make_out_of_memory_response(void);
