package pve

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// route is one operation of the API.
type route struct {
	method, path string
	segments     []string
	params       map[string]string // formats by name
	required     []string
	takesConfig  bool
	// The token needs one of privileges on aclPath.
	aclPath    string
	privileges []string
	handle     func(*call) (any, error)
}

// on declares a route. Params lists name[:format], with "!" after a required
// one and CONFIG for all keys of a VM's configuration. Access is an ACL path
// followed by privileges, or empty if the handler filters or checks for itself.
func on(operation, params, access string, handle func(*call) (any, error)) *route {
	r := &route{params: map[string]string{}, handle: handle}
	r.method, r.path, _ = strings.Cut(operation, " ")
	r.path = strings.NewReplacer("VM", "/nodes/{node}/qemu/{vmid}", "STORAGE", "/nodes/{node}/storage/{storage}").Replace(r.path)
	r.segments = strings.Split(r.path[1:], "/")
	for _, segment := range r.segments {
		if segment == "{vmid}" {
			r.params["vmid"] = "vmid"
		} else if segment[0] == '{' {
			r.params[strings.Trim(segment, "{}")] = ""
		}
	}
	for param := range strings.FieldsSeq(params) {
		if param == "CONFIG" {
			r.takesConfig = true
			continue
		}
		param, required := strings.CutSuffix(param, "!")
		name, kind, _ := strings.Cut(param, ":")
		if r.params[name] = kind; required {
			r.required = append(r.required, name)
		}
	}
	if words := strings.Fields(access); len(words) > 0 {
		r.aclPath, r.privileges = words[0], words[1:]
	}
	return r
}

const (
	onVM      = "/vms/{vmid} "
	onStorage = "/storage/{storage} "

	auditAll  = "/ Sys.Audit"
	auditNode = "/nodes/{node} Sys.Audit"
	audit     = onVM + "VM.Audit"
	power     = onVM + "VM.PowerMgmt"
	network   = onVM + "VM.Config.Network"
	configure = onVM + "VM.Config.Disk VM.Config.CDROM VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options VM.Config.Cloudinit"
	askAgent  = onVM + "VM.GuestAgent.Audit VM.GuestAgent.Unrestricted"
	useAgent  = onVM + "VM.GuestAgent.Unrestricted"
	browse    = onStorage + "Datastore.Audit Datastore.AllocateSpace"

	configParams = "CONFIG delete revert digest force:bool skiplock:bool"
	ruleParams   = "enable:int source dest proto sport dport iface icmp-type macro log comment digest"
)

var routes = []*route{
	on("GET /nodes/{node}/tasks/{upid}/status", "", "", (*call).taskStatus),
	on("GET /nodes/{node}/tasks/{upid}/log", "", "", (*call).taskLog),
	on("GET /nodes/{node}/tasks", "source vmid:vmid typefilter errors:bool since:int start:int limit:int", "", (*call).nodeTasks),

	on("GET /version", "", "", (*call).version),
	on("GET /access/permissions", "path", "", (*call).permissions),
	on("GET /cluster/resources", "type", "", (*call).resources),
	on("GET /cluster/nextid", "vmid:vmid", "", (*call).nextID),
	on("GET /cluster/options", "", auditAll, (*call).clusterOptions),
	on("GET /cluster/sdn/vnets", "running:bool", "", (*call).listVNets),
	on("GET /nodes", "", "", (*call).listNodes),
	on("GET /nodes/{node}/qemu", "full:bool", "", (*call).listVMs),
	on("GET /nodes/{node}/network", "type", "", (*call).listBridges),

	on("GET /pools", "", "", (*call).listPools),
	on("POST /pools", "poolid:poolid! comment", "/pool/{poolid} Pool.Allocate", (*call).createPool),

	on("GET /storage", "type", "", (*call).listStorages),
	on("GET /nodes/{node}/storage", "content", "", (*call).nodeStorages),
	on("GET STORAGE/status", "", browse, (*call).storageStatus),
	on("GET STORAGE/content", "content vmid:vmid", browse, (*call).listContent),
	on("DELETE STORAGE/content/{volume}", "delay:int", onStorage+"Datastore.Allocate", (*call).deleteUpload),
	on("POST STORAGE/upload", "content! filename! checksum checksum-algorithm", onStorage+"Datastore.AllocateTemplate", (*call).upload),

	on("POST /nodes/{node}/qemu", "CONFIG vmid:vmid! pool:poolid start:bool", "", (*call).createVM),
	on("DELETE VM", "purge:bool destroy-unreferenced-disks:bool skiplock:bool", onVM+"VM.Allocate", (*call).destroyVM),
	on("POST VM/clone", "newid:vmid! name:dns description pool:poolid full:bool storage format target bwlimit:int", onVM+"VM.Clone", (*call).cloneVM),
	on("POST VM/template", "", onVM+"VM.Allocate", (*call).makeTemplate),
	on("GET VM/config", "current:bool snapshot:configid", audit, (*call).readConfig),
	on("PUT VM/config", configParams, configure, (*call).putConfig),
	on("POST VM/config", configParams, configure, (*call).postConfig),
	on("GET VM/pending", "", audit, (*call).readPending),
	on("PUT VM/resize", "disk! size:size! digest skiplock:bool", onVM+"VM.Config.Disk", (*call).resize),
	on("GET VM/cloudinit/dump", "type:dump!", audit, (*call).dumpCloudInit),
	on("GET VM/feature", "feature:feature!", audit, (*call).feature),
	on("POST VM/vncproxy", "websocket:bool generate-password:bool", onVM+"VM.Console", (*call).vncProxy),
	on("GET VM/vncwebsocket", "port:vncport! vncticket:ticket!", onVM+"VM.Console", (*call).vncWebSocket),
	on("POST VM/termproxy", "serial", onVM+"VM.Console", (*call).termProxy),

	on("GET VM/status/current", "", audit, (*call).vmStatus),
	on("POST VM/status/start", "timeout:int skiplock:bool", power, (*call).start),
	on("POST VM/status/stop", "timeout:int skiplock:bool overrule-shutdown:bool", power, (*call).stop),
	on("POST VM/status/shutdown", "timeout:int skiplock:bool forceStop:bool", power, (*call).shutdown),
	on("POST VM/status/reboot", "timeout:int", power, (*call).reboot),
	on("POST VM/status/resume", "skiplock:bool", power, (*call).resume),

	on("GET VM/snapshot", "", audit, (*call).listSnapshots),
	on("POST VM/snapshot", "snapname:configid! description vmstate:bool", onVM+"VM.Snapshot", (*call).takeSnapshot),
	on("DELETE VM/snapshot/{snapname}", "force:bool", onVM+"VM.Snapshot", (*call).deleteSnapshot),
	on("POST VM/snapshot/{snapname}/rollback", "start:bool", onVM+"VM.Snapshot VM.Snapshot.Rollback", (*call).rollback),

	on("GET /cluster/firewall/options", "", auditAll, readFirewall(datacenterFirewall, (*call).firewallOptions)),
	on("GET /cluster/firewall/rules", "", auditAll, readFirewall(datacenterFirewall, (*call).listRules)),
	on("GET /cluster/firewall/groups/{group}", "", auditAll, (*call).readSecurityGroup),
	on("GET /cluster/firewall/ipset", "", auditAll, readFirewall(datacenterFirewall, (*call).listIPSets)),
	on("GET /cluster/firewall/ipset/{name}", "", auditAll, readFirewall(datacenterFirewall, (*call).readIPSet)),
	on("GET /nodes/{node}/firewall/options", "", auditNode, readFirewall(nodeFirewall, (*call).firewallOptions)),
	on("GET /nodes/{node}/firewall/rules", "", auditNode, readFirewall(nodeFirewall, (*call).listRules)),
	on("GET VM/firewall/options", "", audit, readFirewall(vmFirewall, (*call).firewallOptions)),
	on("PUT VM/firewall/options", "enable:bool dhcp:bool ndp:bool radv:bool macfilter:bool ipfilter:bool policy_in:policy policy_out:policy log_level_in log_level_out delete digest", network, editFirewall((*call).setFirewallOptions)),
	on("GET VM/firewall/rules", "", audit, readFirewall(vmFirewall, (*call).listRules)),
	on("POST VM/firewall/rules", "type! action! pos:int "+ruleParams, network, editFirewall((*call).addRule)),
	on("DELETE VM/firewall/rules/{pos}", "digest", network, editFirewall((*call).deleteRule)),
	on("GET VM/firewall/ipset", "", audit, readFirewall(vmFirewall, (*call).listIPSets)),
	on("POST VM/firewall/ipset", "name:configid! comment digest", network, editFirewall((*call).createIPSet)),
	on("GET VM/firewall/ipset/{name}", "", audit, readFirewall(vmFirewall, (*call).readIPSet)),
	on("POST VM/firewall/ipset/{name}", "cidr! comment", network, editFirewall((*call).addToIPSet)),
	on("DELETE VM/firewall/ipset/{name}/{cidr}", "digest", network, editFirewall((*call).removeFromIPSet)),

	on("POST VM/agent/ping", "", askAgent, (*call).agentQuery),
	on("GET VM/agent/info", "", askAgent, (*call).agentQuery),
	on("GET VM/agent/get-time", "", askAgent, (*call).agentQuery),
	on("GET VM/agent/get-osinfo", "", askAgent, (*call).agentQuery),
	on("GET VM/agent/get-host-name", "", askAgent, (*call).agentQuery),
	on("GET VM/agent/network-get-interfaces", "", askAgent, (*call).agentQuery),
	on("POST VM/agent/exec", "command! input-data:input", useAgent, (*call).agentExec),
	on("GET VM/agent/exec-status", "pid:int!", useAgent, (*call).agentExecStatus),
	on("GET VM/agent/file-read", "file!", useAgent+" VM.GuestAgent.FileRead", (*call).agentReadFile),
	on("POST VM/agent/file-write", "file! content:content! encode:bool", useAgent+" VM.GuestAgent.FileWrite", (*call).agentWriteFile),
}

// needsWorker reports whether Proxmox runs the operation as root, on one of the
// node's workers. An upload needs none here, as nearly all its time is the file's arrival.
func (r *route) needsWorker() bool {
	switch last := r.segments[len(r.segments)-1]; {
	case r.method != http.MethodGet:
		return last != "upload"
	case strings.Contains(r.path, "/agent/"):
		return true
	default:
		return len(r.segments) > 1 && slices.Contains([]string{"status", "log", "current", "storage", "content", "snapshot", "feature", "qemu"}, last)
	}
}

// needsVM reports whether the request itself fails when its VM does not exist.
// A start or a stop fails in its task, and a firewall reads as empty.
func (r *route) needsVM() bool {
	if r.method == http.MethodGet {
		return !strings.Contains(r.path, "/firewall/")
	}
	return !strings.HasSuffix(r.path, "/status/start") && !strings.HasSuffix(r.path, "/status/stop")
}

// findRoute returns an operation and its path's variables, or nil.
func findRoute(method, path string) (*route, url.Values) {
	segments := strings.Split(strings.Trim(path, "/"), "/")
	for _, r := range routes {
		if r.method == method && r.matches(segments) {
			variables := url.Values{}
			for i, segment := range r.segments {
				if segment[0] == '{' {
					variables.Set(strings.Trim(segment, "{}"), segments[i])
				}
			}
			if last := len(r.segments) - 1; r.takesSlashes() {
				variables.Set(strings.Trim(r.segments[last], "{}"), strings.Join(segments[last:], "/"))
			}
			return r, variables
		}
	}
	return nil, nil
}

func (r *route) matches(segments []string) bool {
	if len(segments) < len(r.segments) || len(segments) > len(r.segments) && !r.takesSlashes() {
		return false
	}
	for i, segment := range r.segments {
		if segments[i] == "" || segment[0] != '{' && segment != segments[i] {
			return false
		}
	}
	return true
}

// takesSlashes reports whether the path's last variable runs to its end.
func (r *route) takesSlashes() bool {
	last := r.segments[len(r.segments)-1]
	return last == "{volume}" || last == "{cidr}"
}
