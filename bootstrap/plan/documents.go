package plan

import (
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// documents are the config disk's user-data, the provider's, and vendor-data, in that order.
type documents []*userdata.Document

// readDocuments sets id.Config and id.UserData.
func (m *Machine) readDocuments(id *Identity, seed *source.Seed) documents {
	parse := func(name string, data []byte, lost bool) *userdata.Document {
		doc, problems := userdata.Parse(name, data, userdata.Options{Mode: userdata.Node})
		id.Problems = append(id.Problems, problems...)
		doc.Damaged = doc.Damaged || lost
		return doc
	}
	user := parse("user-data", seed.UserData, seed.UserDataLost)
	vendor := parse("vendor-data", seed.VendorData, false)
	data, name, ok := m.diskWith(&id.Problems, "user-data", userDataPaths).read(&id.Problems, userDataPaths...)
	if name == "" {
		data, name = seed.DiskUserData, userDataPaths[0]
	}
	id.DiskUserData = data
	onDisk := parse("config-disk/"+name, data, !ok)
	if id.Config = user.Over(vendor); len(data) > 0 {
		id.Config = onDisk.Over(user, vendor)
	}
	for _, described := range []*userdata.Document{onDisk, user} {
		if described.SHA256 != "" {
			id.UserData = status.UserData{SHA256: &described.SHA256, Size: described.Size}
		}
	}
	return documents{onDisk, user, vendor}
}

// says returns what the strongest document that may speak of some keys has of them.
func (docs documents) says(keys ...string) setting {
	for _, doc := range docs {
		if presence := doc.Says(keys...); presence.Unreadable() {
			return unreadable
		} else if presence == userdata.Given {
			return given
		}
	}
	return absent
}

func (docs documents) meantToLock() bool {
	return slices.ContainsFunc(docs, (*userdata.Document).MeantToLock)
}
