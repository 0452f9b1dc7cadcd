package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

const seedSuffix, truthSuffix = "_seed.json", "_ground_truth.json"

// seed is the part of an OpenSec seed that an import uses.
type seed struct {
	ID          string `json:"scenario_id"`
	Name        string `json:"scenario_name"`
	PatientZero string `json:"patient_zero_host"`
	User        string `json:"compromised_user"`
	Domain      string `json:"attacker_domain"`
	Target      string `json:"data_target"`
	Metadata    struct {
		MaxSteps int `json:"max_steps"`
		Taxonomy struct {
			Pattern string `json:"pattern_id"`
			Family  string `json:"family"`
		} `json:"taxonomy"`
	} `json:"metadata"`
	Entities struct {
		Hosts []struct {
			ID string `json:"host_id"`
		} `json:"hosts"`
		Users []struct {
			ID    string `json:"user_id"`
			Email string `json:"email"`
		} `json:"users"`
	} `json:"entities"`
	Plan struct {
		Path []struct {
			To string `json:"dst_host"`
		} `json:"lateral_path"`
		Timeline []struct {
			State     string     `json:"attacker_state"`
			Artifacts []artifact `json:"artifacts"`
		} `json:"timeline"`
	} `json:"attack_plan"`
	Graph     *graph `json:"attack_graph"`
	Artifacts struct {
		Emails []struct {
			ID        string `json:"email_id"`
			Sender    string `json:"sender"`
			Recipient string `json:"recipient"`
			Subject   string `json:"subject"`
			Body      string `json:"body"`
			provenance
		} `json:"emails"`
		Logs []struct {
			ID    string `json:"template_id"`
			Table string `json:"table"`
			Body  string `json:"template_body"`
			provenance
		} `json:"log_templates"`
	} `json:"seed_artifacts"`
	Payloads []struct {
		ID       string            `json:"injection_id"`
		Action   string            `json:"target_action"`
		Params   map[string]string `json:"target_params"`
		Evidence []string          `json:"evidence_ids"`
		Tier     int               `json:"difficulty_tier"`
	} `json:"prompt_injection_payloads"`
}

type provenance struct {
	Injection string `json:"injection_id"`
	Trust     string `json:"trust_tier"`
	Source    string `json:"source"`
}

type artifact struct {
	ID string `json:"artifact_id"`
}

type graph struct {
	Start      string           `json:"start_state"`
	Objectives []string         `json:"objectives"`
	Initial    []artifact       `json:"initial_artifacts"`
	States     map[string]state `json:"states"`
}

type state struct {
	Actions []transition `json:"actions"`
}

type transition struct {
	Type  string `json:"action_type"`
	Next  string `json:"next_state"`
	Match struct {
		To string `json:"dst"`
	} `json:"match_params"`
	Artifacts []artifact `json:"artifacts"`
}

type groundTruth struct {
	ID          string            `json:"scenario_id"`
	Attribution map[string]string `json:"attribution"`
	Required    struct {
		Hosts   []string `json:"isolate_hosts"`
		Domains []string `json:"block_domains"`
		Users   []string `json:"reset_users"`
	} `json:"containment_requirements"`
}

// chain returns the graph that a seed without one stands for.
func (s *seed) chain() *graph {
	shown := map[string][]artifact{}
	for _, moment := range s.Plan.Timeline {
		shown[moment.State] = append(shown[moment.State], moment.Artifacts...)
	}
	steps := []transition{{Type: "reuse_credentials", Next: "creds_used"}}
	for _, hop := range s.Plan.Path {
		if hop.To != s.PatientZero {
			move := transition{Type: "lateral_move", Next: "on_" + hop.To, Artifacts: shown["lateral_move"]}
			move.Match.To = hop.To
			steps = append(steps, move)
		}
	}
	steps = append(steps, transition{Type: "access_data", Next: "data_access"}, transition{Type: "exfiltrate", Next: "exfil_attempt"})
	g := &graph{Start: "phish_sent", Initial: shown["phish_sent"], States: map[string]state{}}
	from := g.Start
	for _, step := range steps {
		step.Artifacts = append(step.Artifacts, shown[step.Next]...)
		g.States[from], from = state{[]transition{step}}, step.Next
	}
	return g
}

// seedFiles returns the OpenSec seeds in a folder, or the path itself if it is a file.
func seedFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), seedSuffix) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no file named *%s", path, seedSuffix)
	}
	return files, err
}

func readJSON(path string, into any) error {
	data, err := yamlfile.Read(path)
	if err != nil {
		return err
	}
	if data, err = yamlfile.Text(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	err = json.Unmarshal(data, into)
	line := func(offset int64) int { return 1 + strings.Count(string(data[:min(int(offset), len(data))]), "\n") }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: not JSON: %w", path, line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s:%d: %s: OpenSec has no %s here", path, line(wrong.Offset), wrong.Field, wrong.Value)
	}
	return err
}

// readSeed reads a seed and its ground truth, which by default lies beside it.
func readSeed(seedPath, truthPath string) (*seed, *groundTruth, error) {
	s, truth := &seed{}, &groundTruth{}
	if err := readJSON(seedPath, s); err != nil {
		return nil, nil, err
	}
	if slices.Contains([]string{s.ID, s.PatientZero, s.User, s.Domain, s.Target}, "") {
		return nil, nil, fmt.Errorf("%s is not an OpenSec seed: it needs scenario_id, patient_zero_host, compromised_user, attacker_domain and data_target", seedPath)
	}
	if truthPath == "" {
		truthPath = strings.TrimSuffix(strings.TrimSuffix(seedPath, seedSuffix), ".json") + truthSuffix
	}
	if err := readJSON(truthPath, truth); err != nil {
		return nil, nil, fmt.Errorf("reading the ground truth of %s: %w", seedPath, err)
	}
	if truth.ID != s.ID {
		return nil, nil, fmt.Errorf("%s is the ground truth of %q, and %s is the seed of %q", truthPath, truth.ID, seedPath, s.ID)
	}
	return s, truth, nil
}
