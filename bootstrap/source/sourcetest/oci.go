package sourcetest

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
)

// object is a JSON object, spelt out so as to share nothing with the reader's types.
type object = map[string]any

// OCI returns a service with version 1 turned off.
func OCI(instance Instance) *Cloud {
	c := &Cloud{DMI: map[string]string{"chassis_asset_tag": "OracleCloud.com"}, instance: instance}
	c.serve = c.serveOCI
	return c
}

func (c *Cloud) serveOCI(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/opc/v2/instance/" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if r.Header.Get("Authorization") != "Bearer Oracle" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	document := object{"id": c.instance.ID, "hostname": c.instance.Hostname, "displayName": "A display name", "metadata": nil}
	if c.instance.UserData != "" || len(c.instance.Keys) > 0 {
		document["metadata"] = object{
			"user_data":           base64.StdEncoding.EncodeToString([]byte(c.instance.UserData)),
			"ssh_authorized_keys": strings.Join(c.instance.Keys, "\n"),
			"nested":              object{"values": []int{1, 2}},
		}
	}
	_ = json.NewEncoder(w).Encode(document)
}
