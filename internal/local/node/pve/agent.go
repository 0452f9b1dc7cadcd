package pve

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on what passes through the guest agent, in characters or bytes.
const (
	maxExecInput = 64 << 10
	maxFileWrite = 60 << 10
	maxFileRead  = 16 << 20
	readChunk    = 1 << 20
)

// reachAgent does the checks, and the ping, that come before each use of the agent.
func (c *call) reachAgent() error {
	switch {
	case !hasAgent(c.vm.Config):
		return errors.New("No QEMU guest agent configured") //nolint:staticcheck // Proxmox's wording
	case !c.backend.Running(c.VMID):
		return fmt.Errorf("VM %d is not running", c.VMID)
	case c.tellAgent(agentPingWait, "guest-ping", nil, nil) != nil:
		return errors.New("QEMU guest agent is not running")
	}
	return nil
}

func (c *call) tellAgent(wait time.Duration, command string, args, result any) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.scaled(wait))
	defer cancel()
	err := c.unlocked(func() error { return c.backend.Agent(ctx, c.VMID, command, args, result) })
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("VM %d qmp command '%s' failed - got timeout", c.VMID, command)
	} else if err != nil {
		return fmt.Errorf("Agent error: %w", err) //nolint:staticcheck // Proxmox's wording
	}
	return nil
}

func (c *call) askAgent(command string, args, result any) error {
	if err := c.reachAgent(); err != nil {
		return err
	}
	return c.tellAgent(agentCallWait, command, args, result)
}

// agentQuery passes on the command that the route is named after.
func (c *call) agentQuery() (any, error) {
	var result any
	err := c.askAgent("guest-"+path.Base(c.Route), nil, &result)
	return object{"result": result}, err
}

func (c *call) agentExec() (any, error) {
	command := c.Params["command"]
	args := object{"path": command[0], "arg": command[1:], "capture-output": true}
	if c.Params.Has("input-data") {
		input, err := fromLatin1(c.get("input-data"))
		if err != nil {
			return nil, err
		}
		args["input-data"] = input
	}
	var result object
	return &result, c.askAgent("guest-exec", args, &result)
}

// agentExecStatus gives a finished command's result once, because the agent then forgets it.
func (c *call) agentExecStatus() (any, error) {
	var result object
	if err := c.askAgent("guest-exec-status", object{"pid": c.number("pid", 0)}, &result); err != nil {
		return nil, err
	}
	for key, value := range result {
		switch value := value.(type) {
		case bool:
			result[key] = bit(value)
		case string:
			data, _ := base64.StdEncoding.DecodeString(value)
			result[key] = asLatin1(data)
		}
	}
	return result, nil
}

// asLatin1 makes each byte a character, as Perl's JSON encoder does with bytes.
func asLatin1(data []byte) string {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		text = utf8.AppendRune(text, rune(b))
	}
	return string(text)
}

// fromLatin1 makes each character a byte, as Perl's base64 encoder does, and fails where that does.
func fromLatin1(text string) ([]byte, error) {
	data := make([]byte, 0, len(text))
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return nil, errors.New("Wide character in subroutine entry" + perlPlace) //nolint:staticcheck // Perl's wording
		}
		data = append(data, byte(r))
	}
	return data, nil
}

// withGuestFile runs work with the agent's handle on the call's file.
func (c *call) withGuestFile(mode string, work func(handle int) error) error {
	var handle int
	if err := c.askAgent("guest-file-open", object{"path": c.get("file"), "mode": mode}, &handle); err != nil {
		return err
	}
	return errors.Join(work(handle), c.tellAgent(agentCallWait, "guest-file-close", object{"handle": handle}, nil))
}

func (c *call) agentReadFile() (any, error) {
	var content []byte
	var chunk struct {
		Data []byte `json:"buf-b64"`
		EOF  bool   `json:"eof"`
	}
	err := c.withGuestFile("r", func(handle int) error {
		for !chunk.EOF && len(content) < maxFileRead {
			if err := c.tellAgent(agentCallWait, "guest-file-read", object{"handle": handle, "count": readChunk}, &chunk); err != nil {
				return err
			}
			content, chunk.EOF = append(content, chunk.Data...), chunk.EOF || len(chunk.Data) == 0
		}
		return nil
	})
	result := object{"content": asLatin1(content), "bytes-read": len(content)}
	if !chunk.EOF {
		result["truncated"] = 1
	}
	return result, err
}

func (c *call) agentWriteFile() (any, error) {
	content := c.get("content")
	if c.number("encode", 1) == 1 {
		data, err := fromLatin1(content)
		if err != nil {
			return nil, err
		}
		content = base64.StdEncoding.EncodeToString(data)
	}
	return nil, c.withGuestFile("wb", func(handle int) error {
		return c.tellAgent(agentCallWait, "guest-file-write", object{"handle": handle, "buf-b64": content}, nil)
	})
}
