package inventory

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
)

// castParts lists what a variable can stand for. The order decides what a seed
// draws, so the choosiest come first and further roles last.
func castParts() []string {
	parts := []string{"plc", "dc", "hmi", "workstation", "member", "user", "domain", "file"}
	for _, role := range catalog.Roles {
		if role.Traits&(catalog.Routes|catalog.Collects) == 0 && !slices.Contains(parts, role.Name) {
			parts = append(parts, role.Name)
		}
	}
	return parts
}

// castAttempts is how many casts are drawn in search of one that the range's flows allow.
const castAttempts = 64

// Intruders and benign users draw their names from the same words, so that a name tells nothing.
var (
	domainHeads = strings.Fields("alder basalt cobalt delta ember fjord garnet harbor indigo juniper kestrel larch meridian nimbus orchard pylon quarry rowan summit tundra")
	domainTails = strings.Fields("cloud docs forms freight hub mail parts portal print share supply sync")
	fileHeads   = strings.Fields("audit batch budget contract dosing invoice order payroll pricing recipe roster shipment supplier tender")
	fileTails   = strings.Fields("archive draft export list notes plan report review sheet summary")
)

// Bind returns a copy of s in which every variable is replaced by a name of
// r's, each by a different one, after checking that the result can be played
// there. With seed 0 the range's first fitting hosts and users are taken; any
// other seed draws them. The same arguments give the same result.
func (s *Scenario) Bind(r *Range, seed uint64) (*Scenario, error) {
	if r.Domain == nil && len(s.AllSteps()) > 0 {
		return nil, fmt.Errorf("%s: the scenario logs on with domain accounts, and the range %s has no domain", s.Path, r.Name)
	}
	hash := fnv.New64a()
	hash.Write([]byte(s.Name))
	random := rand.New(rand.NewPCG(seed, hash.Sum64()))
	var firstFault error
	for attempt := range castAttempts {
		names, err := s.drawCast(r, random, seed != 0 || attempt > 0)
		if err != nil {
			return nil, err
		}
		bound, err := s.substitute(names)
		if err == nil {
			err = bound.checkAgainst(r)
		}
		if err == nil {
			return bound, nil
		}
		if attempt == 0 {
			firstFault = err
		}
		if len(s.Cast) == 0 {
			break
		}
	}
	return nil, firstFault
}

func (s *Scenario) drawCast(r *Range, random *rand.Rand, shuffle bool) (map[string]string, error) {
	names, taken := map[string]string{}, map[string]bool{}
	for _, part := range castParts() {
		variables := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Cast)), func(v string) bool { return s.Cast[v] != part })
		if len(variables) == 0 {
			continue
		}
		free := slices.DeleteFunc(candidatesFor(part, r), func(name string) bool { return taken[name] })
		if short := len(variables) - len(free); short > 0 {
			return nil, fmt.Errorf("%s: the range %s needs %d more for the part %q (%s)", s.Path, r.Name, short, part, strings.Join(variables, ", "))
		}
		if shuffle || part == "domain" || part == "file" {
			random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
		}
		for _, variable := range variables {
			pick := 0
			if !shuffle && part == "user" { // $clerk reads best as clerk1
				pick = max(0, slices.IndexFunc(free, func(name string) bool { return strings.HasPrefix(name, variable) }))
			}
			names[variable], taken[free[pick]] = free[pick], true
			free = slices.Delete(free, pick, pick+1)
		}
	}
	return names, nil
}

func candidatesFor(part string, r *Range) (names []string) {
	switch part {
	case "domain":
		return wordPairs(domainHeads, domainTails, ".test")
	case "file":
		return wordPairs(fileHeads, fileTails, "")
	case "user":
		if r.Domain != nil {
			for _, user := range r.Domain.Users {
				names = append(names, user.Name)
			}
		}
		return names
	}
	for _, host := range r.Hosts {
		fits := host.Has(Role(part))
		switch part {
		case "workstation":
			fits = host.Has(RoleMember) && !host.Has(RoleHMI)
		case "hmi":
			fits = fits && host.Has(RoleMember)
		}
		if fits && host.Domain == "" && host.Agent != AgentNone {
			names = append(names, host.Name)
		}
	}
	return names
}

func wordPairs(heads, tails []string, suffix string) (names []string) {
	for _, head := range heads {
		for _, tail := range tails {
			names = append(names, head+"-"+tail+suffix)
		}
	}
	return names
}

// substitute copies s with its variables replaced. A $word that is not in the cast stays as it is.
func (s *Scenario) substitute(names map[string]string) (*Scenario, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	text = castVariable.ReplaceAllFunc(text, func(variable []byte) []byte {
		name, ok := names[string(variable[1:])]
		if !ok {
			return variable
		}
		quoted, _ := json.Marshal(name) // a string always encodes
		return quoted[1 : len(quoted)-1]
	})
	bound := &Scenario{Path: s.Path, Names: names, source: s.source}
	if err := json.Unmarshal(text, bound); err != nil {
		return nil, err
	}
	bound.Cast = nil
	originals := s.AllSteps()
	for _, step := range bound.allSteps() {
		step.entry, originals = originals[0].entry, originals[1:]
	}
	return bound, nil
}
