package nodetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Result is how a program in a guest ended.
type Result struct {
	Stdout, Stderr string
	Status         int
	Signal         int // if set, the program was killed and has no status
	Polls          int // how often exec-status finds it still running
}

// agentState is what a guest agent keeps in memory.
type agentState struct {
	last    int // process ID or handle
	results map[int]*Result
	files   map[int]*openFile
}

type openFile struct {
	path   string
	offset int
}

// agentArgs holds the arguments of all commands.
type agentArgs struct {
	Path, Mode         string
	Arg                []string
	Input              []byte `json:"input-data"`
	Data               []byte `json:"buf-b64"`
	PID, Handle, Count int
}

type object = map[string]any

func (b *guests) Agent(ctx context.Context, vmid int, command string, args, result any) error {
	var decoded agentArgs
	var reply any
	err := convert(args, &decoded)
	if err == nil {
		b.with(vmid, func(g *Guest) { reply, err = b.answer(g, command, decoded) })
	}
	if errors.Is(err, context.DeadlineExceeded) {
		<-ctx.Done()
	}
	if err != nil {
		return err
	}
	return convert(reply, result)
}

// convert passes a value through JSON, as the agent's serial port does.
func convert(from, to any) error {
	if from == nil || to == nil {
		return nil
	}
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

func (b *guests) answer(g *Guest, command string, args agentArgs) (any, error) {
	if g.AgentDown || !g.running || time.Now().Before(g.agentFrom) {
		return nil, context.DeadlineExceeded
	}
	if g.agent.results == nil {
		g.agent = agentState{results: map[int]*Result{}, files: map[int]*openFile{}}
	}
	switch command {
	case "guest-ping", "guest-info", "guest-get-osinfo":
		return object{}, nil
	case "guest-get-time":
		return g.Now().UnixNano(), nil
	case "guest-get-host-name":
		return object{"host-name": g.Name}, nil
	case "guest-network-get-interfaces":
		list := []object{}
		for _, nic := range g.NICs {
			list = append(list, object{"name": fmt.Sprint("eth", nic.Index), "hardware-address": nic.MAC})
		}
		return list, nil
	case "guest-exec":
		result := b.exec(g, append([]string{args.Path}, args.Arg...), args.Input)
		g.agent.last++
		g.agent.results[g.agent.last] = &result
		return object{"pid": g.agent.last}, nil
	case "guest-exec-status":
		return g.execStatus(args.PID)
	case "guest-file-open":
		return g.open(args)
	}
	return g.useFile(command, args)
}

func (g *Guest) execStatus(pid int) (any, error) {
	result := g.agent.results[pid]
	if result == nil {
		return nil, errors.New("Invalid parameter 'pid'") //nolint:staticcheck // the agent's wording
	}
	if result.Polls > 0 {
		result.Polls--
		return object{"exited": false}, nil
	}
	delete(g.agent.results, pid)
	status := object{"exited": true, "exitcode": result.Status}
	if result.Signal != 0 {
		status = object{"exited": true, "signal": result.Signal}
	}
	for key, output := range map[string]string{"out-data": result.Stdout, "err-data": result.Stderr} {
		if output != "" {
			status[key] = []byte(output)
		}
	}
	return status, nil
}

func (g *Guest) open(args agentArgs) (any, error) {
	if _, exists := g.Files[args.Path]; args.Mode != "r" {
		g.Files[args.Path] = ""
	} else if !exists {
		return nil, fmt.Errorf("failed to open file '%s' (mode: 'r'): No such file or directory", args.Path)
	}
	g.agent.last++
	g.agent.files[g.agent.last] = &openFile{path: args.Path}
	return g.agent.last, nil
}

func (g *Guest) useFile(command string, args agentArgs) (any, error) {
	file := g.agent.files[args.Handle]
	if file == nil {
		return nil, fmt.Errorf("handle '%d' has not been found", args.Handle)
	}
	switch command {
	case "guest-file-read":
		content := g.Files[file.path]
		rest := content[min(file.offset, len(content)):]
		file.offset += args.Count
		return object{"buf-b64": []byte(rest[:min(args.Count, len(rest))]), "eof": len(rest) < args.Count}, nil
	case "guest-file-write":
		g.Files[file.path] += string(args.Data)
	default:
		delete(g.agent.files, args.Handle)
	}
	return nil, nil
}
