package verity

import _ "embed" // for Source

// Source is the code of Tree, for the keys under which trees are cached.
//
//go:embed tree.go
var Source string
