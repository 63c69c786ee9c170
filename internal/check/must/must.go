// Package must turns errors into panics. It is for the programs that tests run
// on nodes, where a panic fails the run and testing.T's Fatal cannot be used.
package must

// Do panics with an error.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get returns the value of a call, or panics with its error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
