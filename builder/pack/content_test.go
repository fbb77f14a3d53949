package pack

import "testing"

func TestInlineSecret(t *testing.T) {
	for line, secret := range map[string]bool{
		"privateKey: x": true, `- {name: a, presharedKey: "x"}`: true, "password: x": true, "url: https://a:b@example.net/": true,
		"privateKeyFile: /k": false, "publicKey: x": false, "passwordFrom: {file: /k}": false, "secret:": false, `password: ""`: false, "# password: x": false,
	} {
		found := InlineSecret("router.yaml", []byte("kind: Router\n"+line+"\n"))
		if (len(found) > 0) != secret || secret && found[0].Line != 2 {
			t.Errorf("%s gives %v", line, found)
		}
	}
}
