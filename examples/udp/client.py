"""client.py HOST PORT: asks for twenty squares. Its bug is that it never asks twice."""

import socket
import sys

sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sock.connect((sys.argv[1], int(sys.argv[2])))
sock.settimeout(2)
for number in range(1, 21):
    sock.send(b"%d" % number)
    try:
        answer = int(sock.recv(100))
    except socket.timeout:
        sys.exit(f"no answer to question {number}")
    if answer != number**2:
        sys.exit(f"the square of {number} is not {answer}")
