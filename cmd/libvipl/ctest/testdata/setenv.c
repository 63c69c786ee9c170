/* Side 1 chooses its scope before its first call. Side 0 is in that scope from the start. */

#include "fixture.h"

static void meet(const char *discriminator)
{
	struct end *e = open_end();

	post_recv(e, message(e, 0, 0, 0));
	join(e, e->vi, discriminator);
	post_send(e, message(e, 1, 0, 0));
	WANT(received(e), RECEIVED);
}

TEST(setenv)
{
	static char entry[256];

	alarm(20); /* in another scope, it would wait for ever */
	snprintf(entry, sizeof entry, "VIANET_SCOPE=%s", getenv(side ? "WANTED_SCOPE" : "VIANET_SCOPE"));
	if (side == 1)
		setenv("VIANET_SCOPE", getenv("WANTED_SCOPE"), 1);
	meet("first");

	putenv(entry);
	meet("second");
	WANT(getenv("VIANET_SCOPE"), strchr(entry, '=') + 1); /* the library has not replaced the entry */
}
