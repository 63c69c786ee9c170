// Package inherit finds what a process got from its parent.
package inherit
