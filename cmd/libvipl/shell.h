/* What the C and the Go halves of the library know of each other. */
#ifndef SHELL_H
#define SHELL_H

#include <stdlib.h>

#include "vipl.h"

/*
 * Handles, contexts and the program's addresses reach Go as numbers. A pointer
 * that holds junk could upset its garbage collector.
 */
typedef uintptr_t word;

/* A call goes into Go only if enter succeeds, and then ends with leave. */
int enter(void);
void leave(void);

void await_exit(void);
void allow_exit(void);

void call_error_handler(VIP_ERROR_HANDLER handler, word context, word nic, word vi, word cq, word descriptor,
	VIP_ULONG op, VIP_RESOURCE_CODE resource, VIP_ERROR_CODE code);
void call_queue_handler(VIP_VI_CALLBACK handler, word context, word nic, word vi, word descriptor);
void call_cq_handler(VIP_CQ_CALLBACK handler, word context, word nic, word vi, VIP_BOOLEAN is_recv);

#endif
