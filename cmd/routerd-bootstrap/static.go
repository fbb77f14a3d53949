//go:build cgo

package main

// A plain "go install" has cgo on, and would link against the build host's C
// library, which the image may not have.

// #cgo LDFLAGS: -static
import "C"
