//go:build !linux

package sched

func yieldProcessor() {}
