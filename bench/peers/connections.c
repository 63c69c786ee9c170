// connections server | client SECONDS
//
// Does over TCP what the csconn workload does with one thread: connects, has 32
// bytes echoed and disconnects. The server closes first, which leaves TIME_WAIT
// on its side, so the client never runs out of ports.
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"

static char greeting[32];

static int hear(int fd) { return recv(fd, greeting, sizeof greeting, MSG_WAITALL) == sizeof greeting; }
static int say(int fd) { return send(fd, greeting, sizeof greeting, 0) == sizeof greeting; }

static void serve(struct sockaddr_in *address) {
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)address, sizeof *address) || listen(listener, 128)) err(1, "listen");
  for (;;) {  // until the namespace ends
    int fd = accept(listener, NULL, NULL);
    if (!hear(fd) || !say(fd)) err(1, "echo");
    close(fd);
  }
}

int main(int argc, char **argv) {
  struct sockaddr_in address = {AF_INET, htons(7000), {inet_addr("10.0.0.2")}};
  if (argc < 3) serve(&address);

  long made = 0;
  double began = now(), span = atof(argv[2]);
  for (; now() - began < span; made++) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) || !say(fd) || !hear(fd)) err(1, "greet");
    if (read(fd, greeting, 1) != 0) err(1, "await the close");
    close(fd);
  }
  printf("{\"per_second\": %f}\n", made / (now() - began));
}
