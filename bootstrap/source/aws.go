package source

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

const maxAWSKeys = 64

// readAWS speaks IMDSv2 only. Each attempt takes a new token, so one that the
// service stops honouring costs only a retry.
func (c Cloud) readAWS(ctx context.Context) (seed *Seed, err error) {
	imds := c.service(nil, []int{http.StatusUnauthorized}, linkLocal, "http://[fd00:ec2::254]")
	err = imds.retry(ctx, func() error {
		imds.header = http.Header{"X-Aws-Ec2-Metadata-Token-Ttl-Seconds": {"300"}}
		token, err := imds.send(ctx, http.MethodPut, "/latest/api/token", nil)
		if web.Status(err) == http.StatusUnauthorized {
			return web.Final(err)
		} else if err != nil {
			return err
		}
		imds.header = http.Header{"X-Aws-Ec2-Metadata-Token": {strings.TrimSpace(string(token))}}
		seed, err = readAWSSession(ctx, imds)
		return err
	})
	return seed, err
}

func readAWSSession(ctx context.Context, imds *service) (*Seed, error) {
	var failure error
	get := func(path string) string {
		if failure != nil {
			return ""
		}
		data, err := imds.get(ctx, "/latest/"+path)
		if web.Status(err) != http.StatusNotFound {
			failure = err
		}
		return string(data)
	}
	seed := &Seed{UserData: []byte(get("user-data"))}
	seed.Meta.InstanceID = strings.TrimSpace(get("meta-data/instance-id"))
	// A VPC with several search domains gives "name.first.example second.example".
	hostname, _, _ := strings.Cut(strings.TrimSpace(get("meta-data/local-hostname")), " ")
	seed.setHostname(hostname)
	entries := lines(get("meta-data/public-keys/"))
	for _, entry := range entries[:min(len(entries), maxAWSKeys)] {
		index, _, _ := strings.Cut(entry, "=")
		seed.addKeys(lines(get("meta-data/public-keys/" + url.PathEscape(index) + "/openssh-key"))...)
	}
	return seed, failure
}
