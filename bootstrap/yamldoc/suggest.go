package yamldoc

import (
	"fmt"
	"strings"
)

// Suggest returns the candidate that word most likely misspells, or "". Letter
// case, spaces, "-" and "_" make no difference.
func Suggest(word string, candidates []string) string {
	word = fold(word)
	best, least := "", min(1+len(word)/5, 3)+1
	for _, candidate := range candidates {
		folded := fold(candidate)
		if gap := len(folded) - len(word); gap >= least || -gap >= least {
			continue
		}
		if d := distance(word, folded); d < least && d < len(word) {
			best, least = candidate, d
		}
	}
	return best
}

// SuggestHint words the result of Suggest as a problem's hint. With no near miss
// it lists the candidates, if they are few.
func SuggestHint(word string, candidates []string) string {
	if near := Suggest(word, candidates); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(candidates) > 0 && len(candidates) <= 12 {
		return "use one of " + strings.Join(candidates, ", ")
	}
	return "remove it, or check its spelling and indentation"
}

func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := old[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
