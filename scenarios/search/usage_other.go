//go:build !linux

package search

// Only live runs are measured, and they need Linux.

func used() usage { return usage{} }

func availableMemory() int64 { return 0 }
