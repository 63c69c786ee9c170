/*
 * Makes Go's runtime a quiet guest in a program that knows nothing of it.
 *
 * The linker sends the runtime's calls of sigaction and pthread_create here, and
 * leaves the program's alone. So the runtime starts only at the first call, has
 * no signal handlers, and its threads take no signals.
 *
 * A signal can still find one of the program's threads in Go, and the handler
 * then runs on the goroutine's stack. Blocking signals would cost every call two
 * system calls, and keep Ctrl-C from a wait. Each thread's goroutine is given a
 * stack with room for a handler instead, which the Makefile's GODEBUG lets it keep.
 */

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"

/* Go bounds its own lingering. These are for when it cannot get on. */
#define EXIT_MS 5000
#define INTERRUPTED_EXIT_MS 200

int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int __real_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);

static __thread __attribute__((tls_model("initial-exec"))) struct {
	volatile sig_atomic_t inside; /* in a call */
	volatile sig_atomic_t masking;
	int known; /* to Go */
	int exits;
} thread;

static atomic_int started, forked, exiting;
static sem_t exit_asked, exit_allowed;

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	(void)number;
	(void)action;
	if (old)
		memset(old, 0, sizeof *old);
	return 0;
}

/*
 * When Go takes a thread on, it unblocks SIGCHLD, SIGPROF and SIGRTMIN with a bare
 * system call, and SIGSTKFLT too, which nothing uses. With that one pending, a
 * handler runs at that very moment, and returns to a mask that blocks them again.
 * The handler is in place only while some thread waits for it.
 */
static pthread_mutex_t masking_lock = PTHREAD_MUTEX_INITIALIZER;
static int masking_threads;
static struct sigaction program_stkflt;

static void block_again(int number, siginfo_t *info, void *context)
{
	sigset_t *mask = &((ucontext_t *)context)->uc_sigmask;

	(void)info;
	if (!thread.masking)
		return;
	thread.masking = 0;
	sigaddset(mask, SIGCHLD);
	sigaddset(mask, SIGPROF);
	sigaddset(mask, SIGURG);
	sigaddset(mask, SIGRTMIN);
	sigaddset(mask, number);
	pthread_mutex_lock(&masking_lock); /* safe here, since what was interrupted is Go */
	if (--masking_threads == 0)
		__real_sigaction(number, &program_stkflt, NULL);
	pthread_mutex_unlock(&masking_lock);
}

/* The caller has blocked every signal, and goes into Go next. */
static void stay_blocked(void)
{
	struct sigaction action = {.sa_sigaction = block_again, .sa_flags = SA_SIGINFO};

	sigfillset(&action.sa_mask);
	pthread_mutex_lock(&masking_lock);
	if (masking_threads++ == 0)
		__real_sigaction(SIGSTKFLT, &action, &program_stkflt);
	pthread_mutex_unlock(&masking_lock);
	thread.known = thread.masking = 1;
	raise(SIGSTKFLT);
}

struct task {
	void *(*run)(void *);
	void *argument;
};

static struct task runtime;

static void *run_task(void *allocated)
{
	struct task task = *(struct task *)allocated;

	free(allocated);
	stay_blocked();
	return task.run(task.argument);
}

/* The first thread, which Go asks for as the library loads, is the one that starts the runtime. */
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
	struct task *task;
	int error;

	if (!runtime.run) {
		runtime = (struct task){run, argument};
		return 0;
	}
	if (!(task = malloc(sizeof *task)))
		return EAGAIN;
	*task = (struct task){run, argument};
	if ((error = __real_pthread_create(id, attributes, run_task, task)))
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
	sem_init(&exit_asked, 0, 0);
	sem_init(&exit_allowed, 0, 0);
	pthread_atfork(NULL, NULL, note_fork);
	if ((error = __wrap_pthread_create(&id, NULL, runtime.run, runtime.argument))) {
		fprintf(stderr, "libvipl: cannot start a thread: %s\n", strerror(error));
		abort();
	}
	started = 1;
}

/* Go raises it, and a program that uses select counts on its being low. */
static void restore_file_limit(void) { setrlimit(RLIMIT_NOFILE, &file_limit); }

static void introduce_thread(void)
{
	static pthread_once_t start = PTHREAD_ONCE_INIT, restore = PTHREAD_ONCE_INIT;
	sigset_t all, own;
	int cancel;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &own);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_once(&start, start_runtime);
	stay_blocked();
	goGrowStack();
	pthread_once(&restore, restore_file_limit);
	pthread_setcancelstate(cancel, NULL);
	pthread_sigmask(SIG_SETMASK, &own, NULL);
}

static int refuse(const char *why)
{
	ssize_t ignored = write(STDERR_FILENO, why, strlen(why));

	(void)ignored;
	return 0;
}

int enter(void)
{
	if (forked)
		return refuse("libvipl: a child cannot use VIPL if its parent had done so before fork\n"
			"  hint: fork before the first call, or exec\n");
	if (thread.inside)
		return refuse("libvipl: a signal handler cannot use VIPL while it interrupts a call\n"
			"  hint: set a flag in the handler, and make the call later\n");
	thread.inside = 1;
	if (!thread.known)
		introduce_thread();
	return 1;
}

void leave(void)
{
	/* Otherwise it would see its NIC close, and might make that the exit status. */
	while (exiting && !thread.exits)
		pause();
	thread.inside = 0;
}

void await_exit(void)
{
	while (sem_wait(&exit_asked) != 0)
		;
}

void allow_exit(void) { sem_post(&exit_allowed); }

/*
 * Runs after the program's own exit handlers, which may use VIPL. A goroutine
 * does the work, since this thread may be in a signal handler on top of Go, and
 * may then hold a lock that the work needs.
 */
__attribute__((destructor)) static void linger(void)
{
	struct timespec deadline;
	long long ns;

	if (!started || forked)
		return;
	thread.exits = 1;
	exiting = 1;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	ns = deadline.tv_nsec + (thread.inside ? INTERRUPTED_EXIT_MS : EXIT_MS) * 1000000LL;
	deadline.tv_sec += ns / 1000000000;
	deadline.tv_nsec = ns % 1000000000;
	sem_post(&exit_asked);
	while (sem_clockwait(&exit_allowed, CLOCK_MONOTONIC, &deadline) != 0 && errno == EINTR)
		;
}
