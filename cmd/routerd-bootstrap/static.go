//go:build cgo

package main

// A plain "go install" has cgo on, and would link against the build host's C
// library, which the image may not have. So the link is static. A static C
// library cannot look up hosts or users, and this program never asks it to: the
// stand-ins keep the linker from warning about the functions that would.

/*
#cgo LDFLAGS: -static -Wl,--wrap=getaddrinfo -Wl,--wrap=getgrouplist
#cgo LDFLAGS: -Wl,--wrap=getpwnam_r -Wl,--wrap=getpwuid_r -Wl,--wrap=getgrnam_r -Wl,--wrap=getgrgid_r
#include <errno.h>
#include <netdb.h>

int __wrap_getaddrinfo() { return EAI_FAIL; }
int __wrap_getgrouplist() { return -1; }
int __wrap_getpwnam_r() { return ENOSYS; }
int __wrap_getpwuid_r() { return ENOSYS; }
int __wrap_getgrnam_r() { return ENOSYS; }
int __wrap_getgrgid_r() { return ENOSYS; }
*/
import "C"
