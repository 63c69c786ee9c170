// Package shm shares memory between processes, through sealed memfds.
package shm
