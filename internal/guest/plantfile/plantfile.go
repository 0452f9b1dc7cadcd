// Package plantfile reads the files that say what a PLC runs.
package plantfile

import (
	"cmp"
	"embed"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/guest"
)

const (
	version = 1
	maxTags = 200
)

type file struct {
	Version   int           `yaml:"version" required:"true" doc:"The file's format version: 1."`
	Name      string        `yaml:"name" required:"true" doc:"What the HMI and the console call the plant."`
	Main      string        `yaml:"main" required:"true" doc:"The tag that the HMI's gauge, the console and the ledger follow."`
	OPCUA     bool          `yaml:"opcua" doc:"Serves every tag over OPC UA too, on port 4840."`
	Historian time.Duration `yaml:"historian" doc:"The time between samples for defenders to query, such as 5s. By default there are none."`
	Tags      []tag         `yaml:"tags" required:"true" doc:"The plant's values. Four times a second each is worked out, in this order."`
}

type tag struct {
	Name     string    `yaml:"name" required:"true" doc:"Letters, digits and underscores."`
	Unit     string    `yaml:"unit" doc:"Such as bar."`
	Switch   bool      `yaml:"switch" doc:"The tag is 0 or 1."`
	Writable bool      `yaml:"writable" doc:"Clients may set it."`
	Start    float64   `yaml:"start" doc:"Its first value. The default is 0."`
	Limits   []float64 `yaml:"limits" doc:"Its lowest and highest value. All but a switch need them."`
	Safe     []float64 `yaml:"safe" blank:"for a tag that is always safe" doc:"Beyond these, a write to it is unsafe or, if it is not writable, the plant is."`
	When     string    `yaml:"when" blank:"to apply the formula always" doc:"A formula. Unless it holds, value and rate do nothing."`
	Value    string    `yaml:"value" doc:"A formula that the tag is set to."`
	Rate     string    `yaml:"rate" doc:"A formula for its change in a second."`
	Modbus   []string  `yaml:"modbus" doc:"Its addresses, from 0, such as holding/0. The tables are coil, discrete, holding and input."`
	Scale    float64   `yaml:"scale" doc:"A register holds the tag times this. The default is 1."`
}

// Schema returns the JSON Schema of plant files.
func Schema() []byte { return yamlfile.Schema(file{}, "labctl plant") }

//go:embed shipped
var shipped embed.FS

// Load reads a plant by the absolute path of its file, or by the name of a shipped one. "" is the tank.
func Load(name string) (*guest.Plant, error) {
	read := yamlfile.Read
	if !filepath.IsAbs(name) {
		name, read = "shipped/"+cmp.Or(name, "tank")+".yaml", shipped.ReadFile
	}
	data, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("reading a plant: %w", err)
	}
	var f file
	doc, err := yamlfile.Decode(name, data, &f)
	if err != nil {
		return nil, err
	}
	if f.Version > version {
		return nil, fmt.Errorf("%s:%d: the file has format version %d, and this labctl reads up to %d; use a newer labctl", name, doc.Line("version"), f.Version, version)
	}
	plant := (&loader{Doc: doc, points: map[guest.Point]string{}}).plant(&f)
	return plant, doc.Err()
}

type loader struct {
	*yamlfile.Doc
	names  []string
	points map[guest.Point]string // where the file uses each
}

var tagName = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

func (l *loader) plant(f *file) *guest.Plant {
	if f.Version != version {
		l.Problemf("version", "got %d, want %d", f.Version, version)
	}
	if len(f.Tags) == 0 || len(f.Tags) > maxTags {
		l.Problemf("tags", "got %d tags, and the limit is 1 to %d", len(f.Tags), maxTags)
		return nil
	}
	if l.Has("historian") && (f.Historian < time.Second || f.Historian > time.Hour || f.Historian%time.Second != 0) {
		l.Problemf("historian", "got %v, want whole seconds from 1s to 1h", f.Historian)
	}
	for i, t := range f.Tags {
		if at := fmt.Sprintf("tags[%d].name", i); !tagName.MatchString(t.Name) {
			l.Problemf(at, "got %.80q, want up to 64 letters, digits and underscores, with no digit first", t.Name)
		} else if slices.Contains(l.names, t.Name) {
			l.Problemf(at, "there is a tag %s already", t.Name)
		}
		l.names = append(l.names, t.Name)
	}
	p := &guest.Plant{Name: f.Name, Main: slices.Index(l.names, f.Main), OPCUA: f.OPCUA, HistorianSeconds: int(f.Historian.Seconds())}
	for i := range f.Tags {
		p.Tags = append(p.Tags, l.tag(fmt.Sprintf("tags[%d]", i), &f.Tags[i]))
	}
	if p.Main < 0 {
		l.Problemf("main", "there is no tag %.80q; %s", f.Main, l.Hint(f.Main, l.names))
	} else if len(f.Tags[p.Main].Modbus) == 0 {
		l.Problemf("main", "an HMI reads %s over Modbus, so it needs an address", f.Main)
	}
	return p
}

func (l *loader) tag(at string, t *tag) guest.Tag {
	out := guest.Tag{
		Name: t.Name, Unit: t.Unit, Switch: t.Switch, Writable: t.Writable, Start: t.Start, Limits: guest.Band{0, 1}, Scale: cmp.Or(t.Scale, 1),
		When: l.formula(at+".when", t.When), Value: l.formula(at+".value", t.Value), Rate: l.formula(at+".rate", t.Rate),
	}
	switch {
	case t.Switch && (t.Limits != nil || t.Rate != "" || t.Scale != 0):
		l.Problemf(at, "a switch is 0 or 1, so it takes no limits, rate or scale")
	case t.Value != "" && t.Rate != "":
		l.Problemf(at, "give a value or a rate, not both")
	case t.When != "" && t.Value+t.Rate == "":
		l.Problemf(at+".when", "there is no value or rate for it to govern")
	case l.Has(at+".scale") && !(t.Scale > 0):
		l.Problemf(at+".scale", "got %v, want more than 0", t.Scale)
	}
	if !t.Switch && !l.band(at+".limits", t.Limits, &out.Limits) {
		return out
	}
	if !out.Limits.Holds(t.Start) {
		l.Problemf(at+".start", "the tag starts at %v, beyond its limits", t.Start)
	}
	if t.Safe != nil {
		if out.Safe = new(guest.Band); l.band(at+".safe", t.Safe, out.Safe) && !out.Safe.Holds(t.Start) {
			l.Problemf(at+".start", "the tag starts at %v, beyond its safe band", t.Start)
		}
	}
	for i, text := range t.Modbus {
		out.Modbus = append(out.Modbus, l.point(fmt.Sprintf("%s.modbus[%d]", at, i), text, &out))
	}
	return out
}

func (l *loader) band(at string, given []float64, band *guest.Band) bool {
	if len(given) != 2 || !(given[0] <= given[1]) || math.IsInf(given[1]-given[0], 0) {
		l.Problemf(at, "want a lowest and a highest value, such as [0, 100]")
		return false
	}
	*band = guest.Band(given)
	return true
}

func (l *loader) point(at, text string, t *guest.Tag) guest.Point {
	table, number, _ := strings.Cut(strings.ToLower(text), "/")
	address, err := strconv.ParseUint(number, 10, 16)
	point := guest.Point{Table: table, Address: int(address)}
	room := guest.Band{0, math.MaxUint16}
	if t.Limits[0] < 0 {
		room = guest.Band{math.MinInt16, math.MaxInt16}
	}
	switch bits := table == guest.Coil || table == guest.Discrete; {
	case err != nil || !bits && table != guest.Holding && table != guest.Input:
		l.Problemf(at, "got %.80q, want coil, discrete, holding or input, and an address from 0 to 65535, such as holding/0 for 40001", text)
	case l.points[point] != "":
		l.Problemf(at, "%s is already used on line %d", text, l.Line(l.points[point]))
	case bits && !t.Switch:
		l.Problemf(at, "a %s holds one bit, and %s is no switch", table, t.Name)
	case !room.Holds(t.Limits[0]*t.Scale) || !room.Holds(t.Limits[1]*t.Scale):
		l.Problemf(at, "a register holds %v to %v, and the limits times the scale are %v to %v", room[0], room[1], t.Limits[0]*t.Scale, t.Limits[1]*t.Scale)
	}
	l.points[point] = cmp.Or(l.points[point], at)
	return point
}
