package fetch

import "github.com/routerd-iso/routerd-iso/internal/web"

// Redact returns a URL without its user, password, query and fragment, fit for
// a log. Nothing is repeated of a text in which those cannot be told apart.
func Redact(address string) string { return web.Redact(address) }
