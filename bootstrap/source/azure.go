package source

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"net/http"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const azureWireServer = "http://168.63.129.16"

type azureCompute struct {
	Name      string `json:"name"`
	VMID      string `json:"vmId"`
	UserData  string `json:"userData"`
	OSProfile struct {
		ComputerName string `json:"computerName"`
	} `json:"osProfile"`
	PublicKeys []struct {
		KeyData string `json:"keyData"`
	} `json:"publicKeys"`
}

func (c Cloud) readAzure(ctx context.Context) (*Seed, error) {
	imds := c.service(http.Header{"Metadata": {"true"}}, []int{http.StatusNotFound, http.StatusGone}, linkLocal)
	var compute azureCompute
	err := imds.retry(ctx, func() error {
		return imds.getJSON(ctx, "/metadata/instance/compute?api-version=2021-02-01", &compute)
	})
	if err != nil {
		return nil, err
	}
	seed := new(Seed)
	seed.Meta.InstanceID = compute.VMID
	seed.setHostname(cmp.Or(compute.OSProfile.ComputerName, compute.Name))
	for _, key := range compute.PublicKeys {
		// Each entry is one key, however many line breaks the portal put in it.
		seed.addKeys(key.KeyData)
	}
	seed.setEncodedUserData(compute.UserData)
	if compute.UserData == "" && hasCustomData(ctx, imds) {
		problem := diag.Errorf(code.CustomDataIgnored, "this VM was given custom data, which Azure offers only at the first boot")
		problem.Hint = "give the document as user data: az vm update --user-data FILE"
		seed.report(problem)
	}
	return seed, nil
}

// hasCustomData asks once, as the answer only improves a message.
func hasCustomData(ctx context.Context, imds *service) bool {
	var instance struct {
		Extended struct {
			Compute struct {
				HasCustomData bool `json:"hasCustomData"`
			} `json:"compute"`
		} `json:"extended"`
	}
	err := imds.getJSON(ctx, "/metadata/instance?api-version=2021-08-01&extended=true", &instance)
	return err == nil && instance.Extended.Compute.HasCustomData
}

type azureGoalState struct {
	Incarnation string `xml:"Incarnation"`
	ContainerID string `xml:"Container>ContainerId"`
	InstanceID  string `xml:"Container>RoleInstanceList>RoleInstance>InstanceId"`
}

type azureHealth struct {
	XMLName     xml.Name `xml:"Health"`
	Incarnation string   `xml:"GoalStateIncarnation"`
	ContainerID string   `xml:"Container>ContainerId"`
	InstanceID  string   `xml:"Container>RoleInstanceList>Role>InstanceId"`
	State       string   `xml:"Container>RoleInstanceList>Role>Health>State"`
}

// ReportReady tells Azure that the VM has started, without which Azure reboots
// it. It retries until ctx ends, and calls attempted after each attempt.
func (c Cloud) ReportReady(ctx context.Context, attempted func(error)) error {
	wire := c.service(http.Header{
		"X-Ms-Version":    {"2012-11-30"},
		"X-Ms-Agent-Name": {"routerd-bootstrap"},
		"Content-Type":    {"text/xml;charset=utf-8"},
	}, []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusGone}, azureWireServer)
	err := wire.retry(ctx, func() error {
		err := reportReady(ctx, wire)
		attempted(err)
		return err
	})
	if err != nil {
		return diag.Errorf(code.AzureReadyFailed, "cannot tell Azure that this VM is ready: %v", err)
	}
	return nil
}

func reportReady(ctx context.Context, wire *service) error {
	data, err := wire.get(ctx, "/machine?comp=goalstate")
	if err != nil {
		return err
	}
	var goal azureGoalState
	if xml.Unmarshal(data, &goal) != nil || goal.ContainerID == "" || goal.InstanceID == "" {
		return errors.New("the goal state names no container and instance")
	}
	body, err := xml.Marshal(azureHealth{Incarnation: goal.Incarnation, ContainerID: goal.ContainerID, InstanceID: goal.InstanceID, State: "Ready"})
	if err != nil {
		return err
	}
	_, err = wire.send(ctx, http.MethodPost, "/machine?comp=health", append([]byte(xml.Header), body...))
	return err
}
