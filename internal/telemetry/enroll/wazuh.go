package enroll

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

//go:embed agent.conf
var collection xmlBody

// wazuh manages agents through a Wazuh 4.x manager. A range has one group, and
// each of its agents has its host's name.
type wazuh struct {
	api      api
	spec     *inventory.Range
	settings *inventory.Wazuh
	group    string

	mu    sync.Mutex
	token string
}

func newWazuh(spec *inventory.Range) (Server, error) {
	transport, err := search.NewTransport(spec.SIEM.Wazuh.API)
	if err != nil {
		return nil, fmt.Errorf("siem.wazuh.api: %w", err)
	}
	return &wazuh{api: api{"Wazuh", transport}, spec: spec, settings: spec.SIEM.Wazuh, group: Group(spec)}, nil
}

// logOn returns the present token, or a new one in place of the expired one.
func (w *wazuh) logOn(ctx context.Context, expired string) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.token != expired {
		return w.token, nil
	}
	var answer struct{ Data struct{ Token string } }
	if err := w.api.do(ctx, http.MethodPost, "/security/user/authenticate", nil, nil, &answer); refusedWith(err, http.StatusUnauthorized) {
		return "", fmt.Errorf("%w; check the account in siem.wazuh.api", err)
	} else if err != nil {
		return "", err
	}
	w.token = answer.Data.Token
	return w.token, nil
}

// wazuhAnswer is the envelope of every answer. One with the status 200 may still be a failure.
type wazuhAnswer[T any] struct {
	Error   int
	Message string
	Data    struct {
		Items  []T         `json:"affected_items"`
		Total  int         `json:"total_affected_items"`
		Failed []wazuhItem `json:"failed_items"`
	}
}

type wazuhItem struct {
	Error struct {
		Code    int
		Message string
	}
}

// Wazuh's codes for what is already gone.
const (
	noSuchAgent = 1701
	noSuchGroup = 1710
)

// do logs on again if the token has expired.
func (w *wazuh) do(ctx context.Context, method, target string, in, out any) (err error) {
	token := ""
	for range 2 {
		if token, err = w.logOn(ctx, token); err != nil {
			return err
		}
		err = w.api.do(ctx, method, target, http.Header{"Authorization": {"Bearer " + token}}, in, out)
		if !refusedWith(err, http.StatusUnauthorized) {
			break
		}
	}
	return err
}

// ask fails on failures inside a 200 too, but for a missing agent or group.
func ask[T any](ctx context.Context, w *wazuh, method, target string, in any) (answer wazuhAnswer[T], err error) {
	if err := w.do(ctx, method, target, in, &answer); err != nil {
		return answer, err
	}
	path, _, _ := strings.Cut(target, "?")
	for _, failed := range answer.Data.Failed {
		if code := failed.Error.Code; code != noSuchAgent && code != noSuchGroup {
			return answer, fmt.Errorf("%s: %s %s: error %d: %s", w.api.name, method, path, code, failed.Error.Message)
		}
	}
	if answer.Error != 0 && len(answer.Data.Failed) == 0 {
		return answer, fmt.Errorf("%s: %s %s: %s", w.api.name, method, path, answer.Message)
	}
	return answer, nil
}

func (w *wazuh) hasGroup(ctx context.Context) (bool, error) {
	groups, err := ask[any](ctx, w, http.MethodGet, "/groups?groups_list="+w.group, nil)
	return len(groups.Data.Items) > 0, unlessMissing(err)
}

func (w *wazuh) Prepare(ctx context.Context) error {
	if err := w.checkManager(ctx); err != nil {
		return err
	}
	exists, err := w.hasGroup(ctx)
	if err == nil && !exists {
		_, err = ask[any](ctx, w, http.MethodPost, "/groups", object{"group_id": w.group})
	}
	if err == nil {
		_, err = ask[any](ctx, w, http.MethodPut, "/groups/"+w.group+"/configuration", collection)
	}
	return err
}

type wazuhAgent struct {
	ID, Name, Status, Version string
	Group                     []string
	Config                    string `json:"group_config_status"`
}

func (a wazuhAgent) trouble() string {
	if a.Status != "active" {
		return "Wazuh gives the agent's status as " + a.Status
	}
	if cmp.Or(a.Config, "synced") != "synced" {
		return "the agent does not have its group's configuration yet"
	}
	return ""
}

func (w *wazuh) Agents(ctx context.Context) ([]Agent, error) {
	if exists, err := w.hasGroup(ctx); !exists {
		return nil, err
	}
	var agents []Agent
	for {
		query := url.Values{"group": {w.group}, "limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(len(agents))}}
		page, err := ask[wazuhAgent](ctx, w, http.MethodGet, "/agents?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		for _, a := range page.Data.Items {
			agents = append(agents, Agent{
				ID: a.ID, Host: strings.ToLower(a.Name), Version: strings.TrimPrefix(a.Version, "Wazuh v"),
				Trouble: a.trouble(),
			})
		}
		if len(page.Data.Items) == 0 || len(agents) >= page.Data.Total {
			return agents, nil
		}
	}
}

// Secret refuses a name that is taken, since the agent that has it is not this range's to remove.
func (w *wazuh) Secret(ctx context.Context, host string) (string, error) {
	namesakes, err := ask[wazuhAgent](ctx, w, http.MethodGet, "/agents?name="+url.QueryEscape(host), nil)
	if err != nil {
		return "", err
	}
	if taken := namesakes.Data.Items; len(taken) > 0 {
		return "", fmt.Errorf("the Wazuh manager has another agent named %s (id %s, groups %v); remove it there or rename the host", host, taken[0].ID, taken[0].Group)
	}
	return w.settings.EnrolmentPassword.Read()
}

// Remove sets older_than, whose default would spare an agent of the last seven days.
func (w *wazuh) Remove(ctx context.Context, id string) error {
	query := url.Values{"agents_list": {id}, "status": {"all"}, "older_than": {"0s"}, "purge": {"true"}}
	_, err := ask[any](ctx, w, http.MethodDelete, "/agents?"+query.Encode(), nil)
	return err
}

func (w *wazuh) Dismantle(ctx context.Context) error {
	_, err := ask[any](ctx, w, http.MethodDelete, "/groups?groups_list="+w.group, nil)
	return unlessMissing(err)
}
