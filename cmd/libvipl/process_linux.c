/*
 * Keeps Go's runtime from changing the process of a C program.
 *
 * The linker's --wrap option sends the library's own calls of some functions here,
 * and leaves the program's calls alone. As a result the runtime starts only at the
 * first VIPL call, installs no signal handlers, and never changes the environment.
 * Its threads start with every signal blocked, and internal/patchruntime keeps
 * them so.
 *
 * A signal can still interrupt one of the program's threads while it is in Go, and
 * the handler then runs on the goroutine's stack. Blocking signals would cost every
 * call two system calls, and Ctrl-C could not interrupt a wait. So each thread's
 * goroutine gets a stack as large as a thread's, with a guard below it. The GODEBUG
 * setting in the Makefile stops the garbage collector from shrinking that stack.
 */

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"

/* NIC.Shutdown has timeouts of its own. These apply if it is stuck, as on a lock that the exiting thread holds. */
#define EXIT_TIMEOUT_MS 5000
#define INTERRUPTED_EXIT_TIMEOUT_MS 200

typedef int thread_creator(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);
thread_creator __real_pthread_create;
/* AddressSanitizer and ThreadSanitizer define this, and must know each thread that runs the program's handlers. */
__attribute__((weak)) thread_creator __interceptor_pthread_create;

static __thread __attribute__((tls_model("initial-exec"))) struct {
	volatile sig_atomic_t in_call;
	int attached; /* Go's runtime knows the thread */
	int is_exiting; /* it is the thread that called exit */
} thread;

static atomic_int started, forked, exiting;
static sem_t exit_requested, exit_allowed;

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	(void)number, (void)action;
	if (old)
		*old = (struct sigaction){0};
	return 0;
}

/* Package os calls these two when importEnvironment updates Go's copy of the environment. */
int __wrap_setenv(const char *name, const char *value, int overwrite)
{
	(void)name, (void)value, (void)overwrite;
	return 0;
}

int __wrap_unsetenv(const char *name)
{
	(void)name;
	return 0;
}

char **environment(void) { return __environ; }

extern void *__libc_stack_end;

word main_stack_top(void) { return (word)__libc_stack_end; }

__attribute__((noreturn)) static void fail(const char *what, int error)
{
	fprintf(stderr, "libvipl: cannot %s: %s\n", what, strerror(error));
	abort();
}

/* Makes the pages from an address upwards inaccessible, so that a stack overflow is a SIGSEGV. */
static void add_guard(word address)
{
	word page_size = getpagesize();

	if (mprotect((void *)((address + page_size - 1) & -page_size), GUARD_SIZE, PROT_NONE) != 0)
		fail("protect a stack", errno);
}

struct task {
	void *(*run)(void *);
	void *argument;
};

/*
 * Runs one of the runtime's threads. Unless a thread has an alternate signal stack,
 * Go gives it one of 32 KiB, which is too small for a program's SIGSEGV handler.
 */
static void *run_task(void *allocated)
{
	struct task task = *(struct task *)allocated;
	stack_t original, large = {.ss_size = STACK_SIZE};
	void *result;

	free(allocated);
	thread.attached = 1;
	large.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (large.ss_sp == MAP_FAILED)
		fail("allocate a stack", errno);
	add_guard((word)large.ss_sp);
	sigaltstack(&large, &original);
	result = task.run(task.argument);
	sigaltstack(&original, NULL);
	munmap(large.ss_sp, STACK_SIZE);
	return result;
}

/* Go asks for its first thread as the library loads. That thread starts the runtime, so it is put off until the first call. */
static struct task first_task;

int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
	thread_creator *create = __interceptor_pthread_create ? __interceptor_pthread_create : __real_pthread_create;
	struct task *task;
	int error;

	if (!first_task.run) {
		first_task = (struct task){run, argument};
		return 0;
	}
	if (!(task = malloc(sizeof *task)))
		return EAGAIN;
	*task = (struct task){run, argument};
	if ((error = create(id, attributes, run_task, task)))
		free(task);
	return error;
}

static struct rlimit file_limit;

static void note_fork(void) { forked = 1; }

static void start_runtime(void)
{
	pthread_t id;
	int error;

	getrlimit(RLIMIT_NOFILE, &file_limit);
	sem_init(&exit_requested, 0, 0);
	sem_init(&exit_allowed, 0, 0);
	pthread_atfork(NULL, NULL, note_fork);
	if ((error = __wrap_pthread_create(&id, NULL, first_task.run, first_task.argument)))
		fail("start a thread", error);
	started = 1;
}

/* Go raises the limit on open files, but a program that uses select needs it to stay low. */
static void restore_file_limit(void) { setrlimit(RLIMIT_NOFILE, &file_limit); }

/* Makes a thread's first call into Go, which changes its signal mask and alternate stack, and puts those back. */
static void attach_thread(void)
{
	static pthread_once_t start = PTHREAD_ONCE_INIT, restore = PTHREAD_ONCE_INIT;
	sigset_t all, mask;
	stack_t alternate;
	int cancel_state;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	sigaltstack(NULL, &alternate);
	pthread_once(&start, start_runtime);
	add_guard(goGrowStack());
	thread.attached = 1;
	pthread_once(&restore, restore_file_limit);
	if (alternate.ss_flags & SS_DISABLE)
		sigaltstack(&alternate, NULL);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* Uses write, which unlike stdio is safe in a signal handler. */
static int refuse(const char *why, size_t length)
{
	ssize_t ignored = write(STDERR_FILENO, why, length);

	(void)ignored;
	return 0;
}

#define REFUSE(why) refuse(why, sizeof why - 1)

int enter(void)
{
	if (forked)
		return REFUSE("libvipl: a child cannot use VIPL if its parent had done so before fork\n"
			"  hint: fork before the first call, or exec\n");
	if (thread.in_call)
		return REFUSE("libvipl: a signal handler cannot use VIPL while it interrupts a call\n"
			"  hint: set a flag in the handler, and make the call later\n");
	thread.in_call = 1;
	if (!thread.attached)
		attach_thread();
	return 1;
}

void leave(void)
{
	/* Another thread's exit closes the NIC. If this call returned that error, the program might exit with a different status. */
	while (exiting && !thread.is_exiting)
		pause();
	thread.in_call = 0;
}

void await_exit(void)
{
	while (sem_wait(&exit_requested) != 0)
		;
}

void allow_exit(void) { sem_post(&exit_allowed); }

/*
 * Runs after the program's own exit handlers, which may use VIPL. A goroutine
 * shuts the NICs down, because this thread may be in a signal handler that has
 * interrupted a call. It could not enter Go then, and might hold a NIC's lock.
 */
__attribute__((destructor)) static void shut_down(void)
{
	struct timespec deadline;
	long long ns;

	if (!started || forked)
		return;
	thread.is_exiting = 1;
	exiting = 1;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	ns = deadline.tv_nsec + (thread.in_call ? INTERRUPTED_EXIT_TIMEOUT_MS : EXIT_TIMEOUT_MS) * 1000000LL;
	deadline.tv_sec += ns / 1000000000;
	deadline.tv_nsec = ns % 1000000000;
	sem_post(&exit_requested);
	while (sem_clockwait(&exit_allowed, CLOCK_MONOTONIC, &deadline) != 0 && errno == EINTR)
		;
}
