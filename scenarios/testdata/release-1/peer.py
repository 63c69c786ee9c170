"""The programs that the recordings of commands run: peer.py ROLE."""
import socket
import sys
import time

PORT = 7000


def udp_receive():
    """Assumes that no datagram is lost."""
    with socket.socket(type=socket.SOCK_DGRAM) as s:
        s.bind(("", PORT))
        s.sendto(*s.recvfrom(1))
        for want in range(20):
            if s.recv(1)[0] != want:
                sys.exit(f"datagram {want} never came")


def udp_send():
    with socket.socket(type=socket.SOCK_DGRAM) as s:
        # Datagrams that wait for ARP can be overtaken, so the stream starts after a round trip.
        s.sendto(b"?", ("n1", PORT))
        s.recv(1)
        for number in range(20):
            s.sendto(bytes([number]), ("n1", PORT))


def tcp_echo():
    with socket.create_server(("", PORT)) as s:
        peer, _ = s.accept()
        peer.sendall(peer.recv(1))
        peer.recv(1)


def tcp_ask():
    """Allows less than the second after which Linux repeats a SYN or an ARP request."""
    start = time.monotonic()
    with socket.create_connection(("n1", PORT)) as s:
        s.sendall(b"?")
        s.recv(1)
    if time.monotonic() - start > 0.9:
        sys.exit("the answer came too late")


globals()[sys.argv[1]]()
