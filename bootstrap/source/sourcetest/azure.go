package sourcetest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const azureGoalState = `<?xml version="1.0" encoding="utf-8"?>
<GoalState xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <Version>2012-11-30</Version>
  <Incarnation>7</Incarnation>
  <Container>
    <ContainerId>container-1</ContainerId>
    <RoleInstanceList><RoleInstance><InstanceId>role.vm-1</InstanceId></RoleInstance></RoleInstanceList>
  </Container>
</GoalState>`

const azureHealth = "<Health><GoalStateIncarnation>7</GoalStateIncarnation><Container><ContainerId>container-1</ContainerId>" +
	"<RoleInstanceList><Role><InstanceId>role.vm-1</InstanceId><Health><State>Ready</State></Health></Role></RoleInstanceList>" +
	"</Container></Health>"

// Azure returns the instance metadata service and the wire server in one.
func Azure(instance Instance) *Cloud {
	c := &Cloud{DMI: map[string]string{"chassis_asset_tag": "7783-7084-3265-9085-8269-3286-77"}, instance: instance}
	c.serve = c.serveAzure
	return c
}

func (c *Cloud) serveAzure(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case strings.TrimSuffix(r.URL.Path, "/") == "/machine":
		c.serveWire(w, r)
	case r.Header.Get("Metadata") != "true" || query.Get("api-version") < "2021-01-01":
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == "/metadata/instance/compute":
		_ = json.NewEncoder(w).Encode(c.azureCompute())
	case r.URL.Path == "/metadata/instance" && query.Get("extended") == "true":
		_ = json.NewEncoder(w).Encode(object{"extended": object{"compute": object{"hasCustomData": c.instance.CustomData}}})
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (c *Cloud) azureCompute() object {
	keys := []object{}
	for _, key := range c.instance.Keys {
		keys = append(keys, object{"keyData": key, "path": "/home/azureuser/.ssh/authorized_keys"})
	}
	return object{
		"name": "resource-name", "vmId": c.instance.ID, "publicKeys": keys,
		"userData":  base64.StdEncoding.EncodeToString([]byte(c.instance.UserData)),
		"osProfile": object{"computerName": c.instance.Hostname, "adminUsername": "azureuser", "disablePasswordAuthentication": "true"},
	}
}

func (c *Cloud) serveWire(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch request := r.Method + " " + r.URL.Query().Get("comp"); {
	case r.Header.Get("x-ms-version") != "2012-11-30":
		w.WriteHeader(http.StatusBadRequest)
	case request == "GET goalstate":
		fmt.Fprint(w, azureGoalState)
	case request == "POST health" && r.Header.Get("x-ms-agent-name") != "" &&
		strings.HasPrefix(r.Header.Get("Content-Type"), "text/xml") &&
		strings.HasSuffix(strings.Join(strings.Fields(string(body)), ""), azureHealth):
		c.ready = true
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}
