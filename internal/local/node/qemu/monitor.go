package qemu

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

type object = map[string]any

const (
	// maxMessage holds a command's two output streams of 16 MiB, in base64.
	maxMessage = 48 << 20
	// delimiter is not valid in JSON. It resets the agent's parser, and marks the start of its answer.
	delimiter = 0xff
	writeWait = 5 * time.Second
)

var errGone = errors.New("the VM has stopped")

// reply is an answer in QEMU's machine protocol, which the guest agent speaks too.
type reply struct {
	ID     uint64
	Return json.RawMessage
	Error  *struct{ Desc string }
}

// monitor is a client of that protocol. Each call has an ID, so an answer that
// comes late, or again from a guest that was rolled back, goes to nobody.
type monitor struct {
	conn *net.UnixConn
	gone chan struct{}

	mu      sync.Mutex // guards what follows
	lastID  uint64
	waiting map[uint64]chan reply
}

func newMonitor(conn *net.UnixConn) *monitor {
	// IDs from the clock are not used again by a later process that resumes the same guest.
	m := &monitor{conn: conn, gone: make(chan struct{}), lastID: uint64(time.Now().UnixMicro()), waiting: map[uint64]chan reply{}}
	go m.read()
	return m
}

// read runs until QEMU ends. It skips what it cannot use: events, and whatever a guest makes up.
func (m *monitor) read() {
	defer close(m.gone)
	defer m.conn.Close()
	for {
		lines := bufio.NewScanner(m.conn)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			line := lines.Bytes()
			var r reply
			if json.Unmarshal(line[bytes.LastIndexByte(line, delimiter)+1:], &r) == nil {
				m.deliver(r)
			}
		}
		if !errors.Is(lines.Err(), bufio.ErrTooLong) {
			return
		}
	}
}

func (m *monitor) deliver(r reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if waiter := m.waiting[r.ID]; waiter != nil {
		delete(m.waiting, r.ID)
		waiter <- r
	}
}

// message is a command and how to send it.
type message struct {
	Execute   string `json:"execute"`
	Arguments any    `json:"arguments,omitempty"`
	ID        uint64 `json:"id"`

	prefix []byte
	file   *os.File // passed along with it
}

func (m *monitor) call(ctx context.Context, command string, args, result any) error {
	return m.exchange(ctx, message{Execute: command, Arguments: args}, result)
}

// sendFile hands QEMU a descriptor, which later commands refer to by name.
func (m *monitor) sendFile(ctx context.Context, name string, file *os.File) error {
	return m.exchange(ctx, message{Execute: "getfd", Arguments: object{"fdname": name}, file: file}, nil)
}

func (m *monitor) exchange(ctx context.Context, msg message, result any) error {
	answer := make(chan reply, 1)
	m.mu.Lock()
	m.lastID++
	msg.ID, m.waiting[m.lastID] = m.lastID, answer
	m.mu.Unlock()
	defer m.deliver(reply{ID: msg.ID}) // withdraws the waiter if it is still there
	if err := m.send(msg); err != nil {
		return err
	}
	select {
	case r := <-answer:
		if r.Error != nil {
			return errors.New(r.Error.Desc)
		}
		if result == nil {
			return nil
		}
		decoder := json.NewDecoder(bytes.NewReader(r.Return))
		decoder.UseNumber()
		return decoder.Decode(result)
	case <-m.gone:
		return errGone
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *monitor) send(msg message) error {
	data, err := json.Marshal(msg)
	if err != nil {
		return err
	}
	data = append(append(msg.prefix, data...), '\n')
	_ = m.conn.SetWriteDeadline(time.Now().Add(writeWait))
	if msg.file != nil {
		_, _, err = m.conn.WriteMsgUnix(data, syscall.UnixRights(int(msg.file.Fd())), nil)
	} else {
		_, err = m.conn.Write(data)
	}
	return err
}
