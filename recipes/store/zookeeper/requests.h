/* Converts ops into calls of the client library, and its responses into the ops' results.
 * A request is one read, or one multi: see get_next_request(). */
#pragma once

#include "recipes/store/zookeeper/state.h"

/* Valid only during the callback that receives it. */
struct response {
    /* The library's result for the request as a whole, such as ZOK. */
    int code;
    struct request *request;
    /* What a read returned. Each may be absent; a `data_length` of -1 is null data. */
    const struct Stat *stat;
    const char *data;
    int data_length;
    const struct String_vector *children;
};

typedef void response_fn(struct connection *connection, struct op *first_op,
                         const struct response *response);

/* Sends the request that begins at `first_op`. `on_response` runs later, once, also when the
 * connection is closed. If the request cannot be sent, the connection fails. */
void request_send(struct connection *connection, struct op *first_op, response_fn *on_response);
/* Sets the result, and what was read, in each op of the response's request. */
void response_apply(const struct response *response);
