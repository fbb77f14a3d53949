package userdata

import (
	"testing"

	"strings"
)

func FuzzAuthorizedKeys(f *testing.F) {
	f.Add([]byte("# a\r\nfrom=\"a b\",no-pty " + sshKey(1) + " c\r\n"))
	f.Add([]byte("---- BEGIN SSH2 PUBLIC KEY ----\nComment: \"a\\\nb\"\n" + strings.Fields(sshKey(2))[1] + "\n---- END SSH2 PUBLIC KEY ----\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, _ := ParseAuthorizedKeys("f", data)
		for _, key := range keys {
			if again, err := ParseKey(key); err != nil || again != key || strings.ContainsAny(key, "\r\n") {
				t.Errorf("%q is read again as %q, %v", key, again, err)
			}
		}
	})
}
