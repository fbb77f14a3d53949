// Package boottest holds the tests that build real images and boot them in
// QEMU. They need the build tag "system"; `make test` runs them.
//
// The harness_*_test.go files are what the topics share: one image per run, and
// a guest to question.
package boottest
