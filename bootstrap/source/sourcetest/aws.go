package sourcetest

import (
	"fmt"
	"net/http"
	"strconv"
)

const awsToken = "AQAEAFake-session-token=="

// AWS returns a service that speaks only IMDSv2.
func AWS(instance Instance) *Cloud {
	c := &Cloud{DMI: map[string]string{"sys_vendor": "Amazon EC2"}, instance: instance}
	c.serve = c.serveAWS
	return c
}

func (c *Cloud) serveAWS(w http.ResponseWriter, r *http.Request) {
	ttl, _ := strconv.Atoi(r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds"))
	switch leaf := c.awsLeaves()[r.URL.Path]; {
	case r.Method == http.MethodPut && r.URL.Path != "/latest/api/token":
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPut && (ttl < 1 || ttl > 21600):
		w.WriteHeader(http.StatusBadRequest)
	case r.Method == http.MethodPut:
		fmt.Fprint(w, awsToken)
	case r.Header.Get("X-aws-ec2-metadata-token") != awsToken:
		w.WriteHeader(http.StatusUnauthorized)
	case leaf == "":
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, leaf)
	}
}

func (c *Cloud) awsLeaves() map[string]string {
	leaves := map[string]string{
		"/latest/user-data":                c.instance.UserData,
		"/latest/meta-data/instance-id":    c.instance.ID,
		"/latest/meta-data/local-hostname": c.instance.Hostname,
	}
	for i, key := range c.instance.Keys {
		leaves["/latest/meta-data/public-keys/"] += fmt.Sprintf("%d=key-%d\n", i, i)
		leaves[fmt.Sprintf("/latest/meta-data/public-keys/%d/openssh-key", i)] = key + "\n"
	}
	return leaves
}
