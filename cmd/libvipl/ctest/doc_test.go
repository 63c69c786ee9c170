// Package ctest tests libvipl as its users have it: built by make, and called
// from the C programs in testdata. It is apart from the library, whose linker
// flags would take over a test binary.
package ctest
