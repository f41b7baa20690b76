// The tracepoints of store.c.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER store
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "store.h"

#if !defined(STORE_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define STORE_H
#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(store, put,
    LTTNG_UST_TP_ARGS(int, key, const char *, text, double, load, size_t, a, long, b, short, c, unsigned char, d),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, key, key) lttng_ust_field_string(text, text)))
#endif

#include <lttng/tracepoint-event.h>
