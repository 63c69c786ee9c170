"""server.py PORT: answers each number with its square."""

import socket
import sys

sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sock.bind(("", int(sys.argv[1])))
while True:
    question, client = sock.recvfrom(100)
    sock.sendto(b"%d" % int(question) ** 2, client)
