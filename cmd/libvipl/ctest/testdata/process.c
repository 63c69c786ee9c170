/* What a program does to its process: threads, signals, children and exit. */

#include "fixture.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

static void bounce(struct end *a, struct end *b, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		post_recv(b, message(b, 0, 0, 1000));
		fill(a->data, 1000, i);
		post_send(a, message(a, 0, 0, 1000));
		WANT(received(b), RECEIVED);
		WANT(sent(a), SENT);
		TRUE(filled(b->data, 1000, i));
	}
}

static void *converse(void *rounds)
{
	struct end *a = open_end(), *b = open_end();

	link_ends(a, b);
	bounce(a, b, (long)rounds);
	OK(VipCloseNic(a->nic)), OK(VipCloseNic(b->nic));
	return NULL;
}

static void *share(void *shared)
{
	struct end *e = shared;
	VIP_MEM_HANDLE region;
	VIP_DESCRIPTOR *d = memset(aligned_alloc(64, 64), 0, 64);
	void *vi, *cq;

	for (int i = 0; i < 50; i++) {
		OK(VipRegisterMem(e->nic, d, 64, NULL, &region));
		OK(VipCreateCQ(e->nic, 1, &cq)), OK(VipCreateVi(e->nic, &e->attributes, cq, cq, &vi));
		OK(VipPostRecv(vi, d, region)), OK(VipDisconnect(vi));
		WANT(VipRecvDone(vi, &d), VIP_DESCRIPTOR_ERROR);
		OK(VipDestroyVi(vi)), OK(VipDestroyCQ(cq)), OK(VipDeregisterMem(e->nic, d, region));
	}
	return NULL;
}

static void *wait_until_closed(void *shared)
{
	struct end *e = shared;
	VIP_NET_ADDRESS *address = calloc(1, 128);
	VIP_CONN_HANDLE request;

	BAD(VipConnectWait(e->nic, address, FOREVER, address, NULL, &request));
	return NULL;
}

/* The threads have the smallest stacks there are, and one is blocked throughout. */
TEST(threads)
{
	struct end *e = open_end();
	pthread_t blocked, threads[12];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 2 * PTHREAD_STACK_MIN);
	pthread_create(&blocked, &small, wait_until_closed, e);
	for (int i = 0; i < 12; i++)
		WANT(pthread_create(&threads[i], &small, i % 3 ? share : converse, i % 3 ? (void *)e : (void *)20), 0);
	for (int i = 0; i < 12; i++)
		pthread_join(threads[i], NULL);
	OK(VipCloseNic(e->nic));
	pthread_join(blocked, NULL);
}

static __thread int is_ours;
static atomic_int handled[NSIG], finished;

/*
 * It needs far more stack than a goroutine starts with. The storm's six signals can
 * interrupt each other's handlers, which together must fit the stack that the manual promises.
 */
static void on_signal(int number)
{
	static __thread volatile sig_atomic_t depth;
	volatile char scratch[(depth++ ? 128 : 200) << 10];

	if (!is_ours)
		_exit(4);
	for (size_t i = 0; i < sizeof scratch; i += 64)
		scratch[i] = number;
	handled[number]++;
	depth--;
}

static const int storm[] = {SIGUSR1, SIGCHLD, SIGURG, SIGALRM, SIGPROF, SIGPIPE};

static void *endure(void *mask)
{
	is_ours = 1;
	pthread_sigmask(SIG_SETMASK, mask, NULL);
	for (int i = 0; i < 3; i++)
		converse((void *)40);
	finished++;
	return NULL;
}

/* GOGC is low in these tests, so the collector runs meanwhile. */
TEST(signals_under_load)
{
	pthread_t threads[2];
	sigset_t all, own;

	for (int i = 0; i < 3; i++)
		signal(storm[i], on_signal);
	open_end();
	for (int i = 3; i < 6; i++)
		sigaction(storm[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &own);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, endure, &own);
	for (int i = 0; finished < 2; i++) {
		kill(getpid(), storm[i % 6]);
		usleep(100);
	}
	TRUE(handled[SIGUSR1] > 0);
}

static int count_threads_that_take(int number)
{
	DIR *threads = opendir("/proc/self/task");
	int count = 0;

	for (struct dirent *thread; (thread = readdir(threads));) {
		char line[512];
		unsigned long blocked;
		FILE *status;

		snprintf(line, sizeof line, "/proc/self/task/%s/status", thread->d_name);
		if (thread->d_name[0] == '.' || !(status = fopen(line, "r")))
			continue;
		while (fgets(line, sizeof line, status))
			if (sscanf(line, "SigBlk: %lx", &blocked) == 1)
				count += !(blocked >> (number - 1) & 1);
		fclose(status);
	}
	closedir(threads);
	return count;
}

/* Those that a thread brings on itself, those that cannot be blocked, and glibc's own. */
static int stays_unblocked(int number)
{
	const int numbers[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGKILL, SIGSTOP};

	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
		if (number == numbers[i])
			return 1;
	return number > SIGSYS && number < SIGRTMIN;
}

TEST(process_is_left_alone)
{
	struct rlimit limit;
	struct sigaction action;
	sigset_t mask;
	int number;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = 200;
	setrlimit(RLIMIT_NOFILE, &limit);
	for (number = 1; number < 32; number++)
		signal(number, SIG_DFL);
	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD), sigaddset(&mask, SIGPROF), sigaddset(&mask, SIGTERM);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	converse((void *)10);

	for (number = 1; number < 32; number++)
		TRUE(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
	getrlimit(RLIMIT_NOFILE, &limit);
	WANT(limit.rlim_cur, 200);
	for (number = 1; number <= SIGRTMAX; number++)
		if (!stays_unblocked(number))
			WANT(count_threads_that_take(number), !sigismember(&mask, number));
	kill(getpid(), SIGCHLD), kill(getpid(), SIGPROF), kill(getpid(), SIGTERM);
	for (int i = 0; i < 3; i++)
		WANT(sigwait(&mask, &number), 0);
}

static int status_of_child(void (*run)(void))
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		run();
		exit(0);
	}
	WANT(waitpid(child, &status, 0), child);
	return status;
}

static void use_vipl(void) { converse((void *)1); }

static void be_refused(void)
{
	VIP_NIC_HANDLE nic;

	WANT(VipOpenNic(device, &nic), VIP_ERROR_RESOURCE);
}

static void write_to_a_broken_pipe(void)
{
	int ends[2];

	open_end();
	WANT(pipe(ends), 0);
	close(ends[0]);
	signal(SIGPIPE, SIG_IGN);
	TRUE(write(ends[1], "", 1) < 0 && errno == EPIPE);
	signal(SIGPIPE, SIG_DFL);
	_exit(write(ends[1], "", 1));
}

static struct end *waiting;

/* The timer repeats, since it may find the thread between two calls. */
static void wait_under_a_timer(void (*handler)(int))
{
	VIP_DESCRIPTOR *d;

	waiting = open_end();
	post_recv(waiting, message(waiting, 0, 0, 0));
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
	VipRecvWait(waiting->vi, FOREVER, &d);
}

static void call_and_exit(int number)
{
	if (VipNSInit(NULL, NULL) == VIP_ERROR_RESOURCE)
		exit(7);
}

static void be_killed_in_a_wait(void) { wait_under_a_timer(SIG_DFL); }
static void exit_in_a_wait(void) { wait_under_a_timer(call_and_exit); }

static void exit_on_error(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error)
{
	OK(VipDisconnect(error->ViHandle));
	OK(VipCloseNic(error->NicHandle));
	exit(8);
}

static void exit_from_an_error_handler(void)
{
	struct end *a = open_end(), *b = open_end();

	link_ends(a, b);
	OK(VipErrorCallback(b->nic, NULL, exit_on_error));
	OK(VipDisconnect(a->vi));
	pause();
}

/* Each completion posts and arms the next. */
static void send_again(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d)
{
	static int count;

	WANT(d->CS.Status, WRITTEN);
	if (++count == 20)
		exit(WEXITSTATUS(system("exit 9")));
	post_send(context, d);
	OK(VipSendNotify(vi, context, send_again));
}

static void exit_from_a_notify_handler(void)
{
	struct end *a = open_end(), *b = open_end();

	link_ends(a, b);
	post_send(a, rdma(a, 0, VIP_CONTROL_OP_RDMAWRITE, (VIP_UINT64)b->data, b->region, 0, 8));
	OK(VipSendNotify(a->vi, a, send_again));
	pause();
}

static void close_waiting(void) { OK(VipCloseNic(waiting->nic)); }

static void close_at_exit(void)
{
	atexit(close_waiting);
	waiting = open_end();
}

TEST(endings)
{
	WANT(status_of_child(write_to_a_broken_pipe), SIGPIPE);
	WANT(status_of_child(be_killed_in_a_wait), SIGALRM);
	WANT(status_of_child(exit_in_a_wait), 7 << 8);
	WANT(status_of_child(exit_from_an_error_handler), 8 << 8);
	WANT(status_of_child(exit_from_a_notify_handler), 9 << 8);
	WANT(status_of_child(close_at_exit), 0);
}

TEST(children)
{
	struct end *a, *b;

	WANT(status_of_child(use_vipl), 0);
	is_ours = 1;
	signal(SIGCHLD, on_signal); /* system blocks it, and then no other thread may take it */
	a = open_end(), b = open_end();
	link_ends(a, b);
	for (int i = 1; i <= 3; i++) {
		WANT(system("! ls -l /proc/$$/fd | grep -e socket -e anon_inode"), 0);
		WANT(handled[SIGCHLD], i);
		bounce(a, b, 2);
	}
	WANT(status_of_child(be_refused), 0);
	bounce(a, b, 2);
}

/* Uses that much stack, a page at a time from the top. */
static void use_stack(size_t size)
{
	volatile char scratch[size];

	for (size_t i = size; i >= 1024; i -= 1024)
		scratch[i - 1] = 1;
	(void)scratch[size - 1];
}

static void handle_on_alternate_stack(int number, void (*handler)(int))
{
	WANT(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL), 0);
}

/* Exits with 5 unless the handler has run off the end of an alternate stack. */
static void use_64k_and_exit(int number)
{
	stack_t stack;

	sigaltstack(NULL, &stack);
	TRUE(!(stack.ss_flags & SS_ONSTACK) || stack.ss_size > 64 << 10);
	use_stack(64 << 10);
	_exit(5);
}

static void raise_after_a_call(void)
{
	stack_t stack;

	open_end();
	TRUE(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
	handle_on_alternate_stack(SIGUSR1, use_64k_and_exit);
	raise(SIGUSR1);
}

static void raise_segv(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d) { raise(SIGSEGV); }

static void fault_in_a_notify_handler(void)
{
	struct end *e = open_end();

	handle_on_alternate_stack(SIGSEGV, use_64k_and_exit);
	post_send(e, message(e, 0, 0, 0));
	OK(VipSendNotify(e->vi, NULL, raise_segv));
	pause();
}

TEST(alternate_stacks)
{
	static char own[128 << 10];
	stack_t stack = {.ss_sp = own, .ss_size = sizeof own};

	WANT(status_of_child(raise_after_a_call), 5 << 8);
	WANT(status_of_child(fault_in_a_notify_handler), 5 << 8);
	sigaltstack(&stack, NULL);
	open_end();
	TRUE(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == own && stack.ss_size == sizeof own);
}

static char *handler_frame;

static void overflow_in_a_call(int number)
{
	handler_frame = __builtin_frame_address(0);
	if (VipNSInit(NULL, NULL) == VIP_ERROR_RESOURCE)
		use_stack(16 << 20);
}

static void exit_with_depth(int number, siginfo_t *info, void *context) { _exit((handler_frame - (char *)info->si_addr) >> 20); }

static void overflow_a_handlers_stack(void)
{
	static char own[128 << 10];

	sigaltstack(&(stack_t){.ss_sp = own, .ss_size = sizeof own}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = exit_with_depth, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
	wait_under_a_timer(overflow_in_a_call);
}

/* The fault comes after more than 7 MiB, and before the stack's end at 8. */
TEST(stack_of_a_handler_has_a_guard) { WANT(status_of_child(overflow_a_handlers_stack), 7 << 8); }

static void write_until_refused(struct end *e, VIP_MEM_HANDLE region, volatile long *shared, pid_t stopped)
{
	for (long value = 1;; value++) {
		VIP_DESCRIPTOR *d;
		VIP_RETURN result;

		memcpy(e->data, &value, sizeof value);
		post_send(e, rdma(e, 0, VIP_CONTROL_OP_RDMAWRITE, (VIP_UINT64)shared, region, 0, sizeof value));
		while ((result = VipSendWait(e->vi, 100, &d)) == VIP_TIMEOUT)
			kill(stopped, SIGCONT);
		WANT(*shared, result == VIP_SUCCESS ? value : value - 1);
		if (result != VIP_SUCCESS)
			return;
	}
}

/* The target's exit waits for a send to a stopped process. Its memory is shared, so the writer sees what each write did. */
TEST(writes_to_a_program_that_is_exiting)
{
	struct { long value; VIP_MEM_HANDLE region; sem_t may_exit; } *shared =
		mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t stopped, target;
	struct end *e;
	int status;

	level = VIP_SERVICE_RELIABLE_RECEPTION;
	sem_init(&shared->may_exit, 1, 0);
	if ((stopped = fork()) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL); /* so that a failure leaves no stopped process behind */
		e = open_end();
		post_recv(e, message(e, 0, 0, 0)), post_recv(e, message(e, 1, 0, 0));
		join(e, e->vi, "stopped");
		WANT(received(e), RECEIVED);
		raise(SIGSTOP);
		exit(0);
	}
	if ((target = fork()) == 0) {
		VIP_VI_HANDLE to_writer;

		e = open_end();
		OK(VipRegisterMem(e->nic, shared, sizeof shared->value, &(VIP_MEM_ATTRIBUTES){e->tag, VIP_TRUE, VIP_FALSE}, &shared->region));
		OK(VipCreateVi(e->nic, &e->attributes, NULL, NULL, &to_writer));
		join(e, to_writer, "writer"), join(e, e->vi, "stopped");
		post_send(e, message(e, 0, 0, 0));
		await(&shared->may_exit);
		post_send(e, message(e, 1, 0, 0));
		exit(0);
	}
	e = open_end();
	join(e, e->vi, "writer");
	TRUE(waitpid(stopped, &status, WUNTRACED) == stopped && WIFSTOPPED(status));
	sem_post(&shared->may_exit);
	write_until_refused(e, shared->region, &shared->value, stopped);
	kill(stopped, SIGCONT);
	TRUE(waitpid(target, &status, 0) == target && status == 0);
	TRUE(waitpid(stopped, &status, 0) == stopped && status == 0);
}
