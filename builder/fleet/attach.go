package fleet

import (
	"bytes"
	"embed"
	"strings"
	"sync"
	"text/template"
)

//go:embed attach/*.tmpl
var attachFiles embed.FS

var attachTemplates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"quote": shellQuote}).ParseFS(attachFiles, "attach/*.tmpl"))
})

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// cloud is how a provider's command line takes user-data from a file.
type cloud struct{ Command, Flag, Scheme string }

var clouds = map[string]cloud{
	"aws":   {"aws ec2 run-instances", "--user-data", "file://"},
	"azure": {"az vm create --enable-agent false", "--user-data", ""},
	"oci":   {"oci compute instance launch", "--user-data-file", ""},
}

// attachment is what the templates see. A value that they do not quote has been
// checked to be a plain word. They write .Node.X, as to search for .X takes as long as all the rest.
type attachment struct {
	Node
	Cloud                          cloud
	ConfigDisk, StateDisk, Network bool
	StateBytes                     int64
}

// scripts returns the template of each of the node's attach commands, by file name.
func (a attachment) scripts() map[string]string {
	templates := map[string]string{}
	switch _, inCloud := clouds[a.Provider]; {
	case a.Delivery == byCustomize:
		templates["customize.sh"] = "customize.sh"
	case inCloud:
		templates["attach-"+a.Provider+".sh"] = "attach-cloud.sh"
	case a.Provider == providerPVE:
		templates["attach-pve-snippet.sh"] = "attach-pve-snippet.sh"
		if a.Format == "iso" {
			templates["attach-pve-iso.sh"] = "attach-pve-iso.sh"
		}
	}
	return templates
}

func (a attachment) script(template string) ([]byte, error) {
	text := bytes.NewBuffer(make([]byte, 0, 5<<10))
	err := attachTemplates().ExecuteTemplate(text, template+".tmpl", a)
	return text.Bytes(), err
}
