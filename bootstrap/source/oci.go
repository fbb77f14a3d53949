package source

import (
	"cmp"
	"context"
	"net/http"
)

// ociInstance is the instance document. It is read whole because a 404 for it
// means "try again", while one for its user_data leaf may also mean "none".
type ociInstance struct {
	ID          string `json:"id"`
	Hostname    string `json:"hostname"`
	DisplayName string `json:"displayName"`
	Metadata    struct {
		UserData string `json:"user_data"`
		Keys     string `json:"ssh_authorized_keys"`
	} `json:"metadata"`
}

func (c Cloud) readOCI(ctx context.Context) (*Seed, error) {
	imds := c.service(http.Header{"Authorization": {"Bearer Oracle"}}, []int{http.StatusNotFound}, linkLocal, "http://[fd00:c1::a9fe:a9fe]")
	var instance ociInstance
	if err := imds.retry(ctx, func() error { return imds.getJSON(ctx, "/opc/v2/instance/", &instance) }); err != nil {
		return nil, err
	}
	seed := new(Seed)
	seed.Meta.InstanceID = instance.ID
	seed.setHostname(cmp.Or(instance.Hostname, instance.DisplayName))
	seed.addKeys(lines(instance.Metadata.Keys)...)
	seed.setEncodedUserData(instance.Metadata.UserData)
	return seed, nil
}
