// Package enrolltest has stand-ins for Fleet and for Wazuh's API. Each checks
// every request against its product's OpenAPI document and the rules in its
// source, and is as awkward as the product may be: it pages in twos, refuses
// every fifth request as too many, and calls an agent alive whatever became of it.
// Like Wazuh's own, their certificate names only localhost.
package enrolltest

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
)

type object = map[string]any

const (
	// Secret is the enrolment token or password.
	Secret = "enrol-me"

	user, password = "labctl", "right"
)

// Enrolment is one agent on a server.
type Enrolment struct {
	ID, Host, Group, Version string
	// Behind says that the agent lacks the newest policy or configuration.
	Behind bool
}

// Server is either stand-in. Its methods are safe for concurrent use.
type Server struct {
	// SIEM has a range's settings for this server.
	SIEM inventory.SIEM
	// FleetServer and Output are where the Fleet stand-in sends agents. Set them before any request.
	FleetServer, Output netip.AddrPort

	mu       sync.Mutex
	requests int
	writes   []string
	nextID   int
	agents   []Enrolment
	// things are policies, groups and tokens, by their path in the API.
	things map[string]object
	faults map[string]bool
}

// request is what a route sees.
type request struct {
	*http.Request
	body object
	raw  []byte
}

// routes maps patterns of [http.ServeMux] to functions that return a status and a body.
type routes map[string]func(request) (int, any)

func (s *Server) start(tb testing.TB, specName string, admit func(*http.Request) bool, handlers routes) inventory.Server {
	tb.Helper()
	api := loadSpec(tb, specName)
	s.things, s.faults = map[string]object{}, map[string]bool{}
	mux := http.NewServeMux()
	for pattern, handle := range handlers {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			raw, _ := io.ReadAll(r.Body)
			s.mu.Lock()
			defer s.mu.Unlock()
			if err := api.check(r, raw); err != nil && !strings.HasPrefix(r.URL.Path, ownAccount) {
				tb.Errorf("%s %s breaks the OpenAPI document: %v", r.Method, r.URL, err)
			}
			status, answer := s.answer(request{Request: r, raw: raw}, admit, handle)
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
			json.NewEncoder(w).Encode(answer)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		tb.Errorf("the stand-in lacks %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotImplemented)
	})
	certificate, _ := Certificate(tb, "localhost")
	return inventory.Server{
		URL: "https://" + ServeTLS(tb, certificate, mux).String(), User: user, Password: SecretFile(tb, password),
		TLS: inventory.TLS{Fingerprint: fmt.Sprintf("%x", sha256.Sum256(certificate.Certificate[0]))},
	}
}

func (s *Server) answer(r request, admit func(*http.Request) bool, handle func(request) (int, any)) (int, any) {
	if s.requests++; s.requests%5 == 0 {
		return problem(http.StatusTooManyRequests, "too many requests")
	}
	if !admit(r.Request) {
		return problem(http.StatusUnauthorized, "invalid credentials")
	}
	_ = json.Unmarshal(r.raw, &r.body) // The spec has checked bodies that should be JSON.
	status, answer := handle(r)
	if r.Method != http.MethodGet && status == http.StatusOK {
		s.writes = append(s.writes, r.Method+" "+r.URL.Path)
	}
	return status, answer
}

func problem(status int, message string) (int, any) { return status, object{"message": message} }

func hasPassword(r *http.Request) bool {
	name, word, _ := r.BasicAuth()
	return name == user && word == password
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

// page returns at most two items, whatever the request's limit.
func page(items []object, offset int) []object {
	return append([]object{}, items[min(offset, len(items)):min(offset+2, len(items))]...)
}

func number(r request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return n
}

// SecretFile returns a secret that has a value.
func SecretFile(tb testing.TB, value string) inventory.Secret {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(value), 0o600); err != nil {
		tb.Fatal(err)
	}
	return inventory.Secret{File: path}
}

// Enrol adds an agent and returns its id.
func (s *Server) Enrol(agent Enrolment) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextID++
	agent.ID = fmt.Sprintf("%03d", s.nextID)
	s.agents = append(s.agents, agent)
	return agent.ID
}

// Change edits every agent.
func (s *Server) Change(edit func(*Enrolment)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.agents {
		edit(&s.agents[i])
	}
}

// Agents returns those that are enrolled.
func (s *Server) Agents() []Enrolment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.agents)
}

func (s *Server) remove(id string) bool {
	before := len(s.agents)
	s.agents = slices.DeleteFunc(s.agents, func(a Enrolment) bool { return a.ID == id })
	return len(s.agents) < before
}

// Holds returns the policy or group at a path of the API as JSON, or "null".
func (s *Server) Holds(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, _ := json.Marshal(s.things[path])
	return string(text)
}

// Writes returns the methods and paths of the requests other than GET that
// have succeeded since the last call.
func (s *Server) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

// Fail turns on one of the faults that the stand-in's constructor names.
func (s *Server) Fail(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[fault] = true
}

// Offer puts an installer for a system, with its checksum, in the folder of s.SIEM.
func (s *Server) Offer(tb testing.TB, system inventory.OS, content []byte) {
	tb.Helper()
	if s.SIEM.Installers == "" {
		s.SIEM.Installers = tb.TempDir()
	}
	path := filepath.Join(s.SIEM.Installers, enroll.InstallerFor(s.SIEM, system).Name())
	checksum := fmt.Appendf(nil, "%x  %s\n", sha512.Sum512(content), filepath.Base(path))
	if err := errors.Join(os.WriteFile(path, content, 0o600), os.WriteFile(path+".sha512", checksum, 0o600)); err != nil {
		tb.Fatal(err)
	}
}
