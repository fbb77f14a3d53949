package userdata

import (
	"testing"
	"time"
)

func TestFollowing(t *testing.T) {
	const follow, key = "  follow_url: " + someURL + "\n", "  config_public_key: " + publicKey + "\n"
	for _, c := range []struct {
		text, problems string
		want           Pointer
		interval       time.Duration
	}{
		{follow + key, "", Pointer{FollowURL: someURL, PublicKey: publicKey}, time.Minute},
		{follow + "  follow_interval: 5\n", "", Pointer{FollowURL: someURL, FollowInterval: "5s"}, 5 * time.Second},
		{follow + "  follow_interval: 0\n", "4:20 invalid_value", Pointer{FollowURL: someURL}, time.Minute},
		{"  follow_interval: 5m\n", "3:20 pointer_incomplete", Pointer{}, time.Minute},
		{follow + "  config_url: " + someURL + "\n", "3:15 invalid_value", Pointer{Refused: true}, time.Minute},
		{follow + "  config_public_key: RW\n", "4:22 invalid_public_key", Pointer{Refused: true}, time.Minute},
		{"  follow_url: order\n", "3:15 invalid_url", Pointer{Refused: true}, time.Minute},
	} {
		doc, problems := parse(header+"routerd:\n"+c.text, Seed)
		if got := doc.Config.Routerd.Pointer; got != c.want || got.Interval() != c.interval || brief(problems) != c.problems {
			t.Errorf("%sgave %+v and %s", c.text, got, brief(problems))
		}
	}
}

func TestAnOrdersKeyComesFromItsOwnDocument(t *testing.T) {
	user := clean(t, header+"routerd:\n  follow_url: "+someURL+"\n", Node)
	vendor := clean(t, header+"routerd:\n  config_url: "+someURL+"\n  config_public_key: "+publicKey+"\n", Node)
	if got := user.Over(vendor).Routerd.Pointer; got != (Pointer{FollowURL: someURL}) {
		t.Errorf("got %+v", got)
	}
}
