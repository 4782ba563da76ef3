//go:build !linux

package main

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("it keeps Argo CD off the network with a network namespace, which only Linux has")

func runIsolated(context.Context, ...string) error { return errNotLinux }

func raiseLoopback() error { return errNotLinux }
