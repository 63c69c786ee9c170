// Libvipl is VIPL for C programs: a binding of package via that translates
// handles, structures and codes, and has no protocol of its own.
//
// Build it with "make libvipl", which has the flags that it needs. It is for
// 64-bit Linux; elsewhere, and without cgo, this package is empty. The tests are
// C programs, in the folder ctest.
package main

func main() {}
