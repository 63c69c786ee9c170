// Package console runs a command in a node as if it were a local one: with this
// process's open files, terminal and signals.
package console
