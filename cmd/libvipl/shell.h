/* Declarations that the C and the Go parts of the library share. */
#ifndef SHELL_H
#define SHELL_H

#include <stdlib.h>

#include "vipl.h"

/*
 * Handles, contexts and the program's addresses reach Go as numbers. If they were
 * pointers, an invalid one could crash Go's garbage collector.
 */
typedef uintptr_t word;

/* A call goes into Go only if enter succeeds, and then ends with leave. */
int enter(void);
void leave(void);

/* The stacks on which the program's signal handlers may run have the size that Linux gives a thread by default. */
#define STACK_SIZE (8 << 20)
#define GUARD_SIZE (64 << 10)

/* await_exit blocks until the process exits, and the exit then waits for allow_exit. */
void await_exit(void);
void allow_exit(void);

char **environment(void);
word main_stack_top(void);

void call_error_handler(VIP_ERROR_HANDLER handler, word context, word nic, word vi, word cq, word descriptor,
	VIP_ULONG op, VIP_RESOURCE_CODE resource, VIP_ERROR_CODE code);
void call_queue_handler(VIP_VI_CALLBACK handler, word context, word nic, word vi, word descriptor);
void call_cq_handler(VIP_CQ_CALLBACK handler, word context, word nic, word vi, VIP_BOOLEAN is_recv);

#endif
