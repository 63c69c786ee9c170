/* What a program does to its process: threads, signals, children and exit. */

#include "fixture.h"

#include <dirent.h>
#include <errno.h>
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

	/* A thread that Go is still starting has borrowed SIGSTKFLT's handler. */
	for (number = 1; number < 32; number++)
		while (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL) {
			WANT(number, SIGSTKFLT);
			usleep(1000);
		}
	getrlimit(RLIMIT_NOFILE, &limit);
	WANT(limit.rlim_cur, 200);
	/* Such a thread also seems to take some signals, so this looks until it is through. */
	for (number = 1; number <= SIGRTMAX; number++)
		for (int tries = 0; !stays_unblocked(number) && count_threads_that_take(number) != !sigismember(&mask, number); tries++) {
			TRUE(tries < 5000);
			usleep(1000);
		}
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
