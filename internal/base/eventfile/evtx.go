package eventfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Velocidex/ordereddict"
	"www.velocidex.com/golang/evtx"
)

const evtxHeaderBytes = 4096

// splitEVTX passes on each chunk that is in use. The library's own walk needs to
// seek, and passes over what is damaged without a word.
func splitEVTX(r io.Reader, yield func(piece) bool) error {
	head, err := fill(r, make([]byte, 0, evtxHeaderBytes))
	var header evtx.EVTXHeader
	if _, short := binary.Decode(head, binary.LittleEndian, &header); short == nil && header.MajorVersion != 3 {
		return fmt.Errorf("it has version %d of the EVTX format, and labctl reads version 3", header.MajorVersion)
	}
	cut, chunks := len(head) < evtxHeaderBytes, 0
	for err == nil {
		var chunk []byte
		chunk, err = fill(r, make([]byte, 0, evtx.EVTX_CHUNK_SIZE))
		if len(chunk) < evtx.EVTX_CHUNK_SIZE {
			cut = len(chunk) > 0
			break
		}
		chunks++
		if inUse := len(bytes.TrimLeft(chunk, "\x00")) > 0; inUse && !yield(piece{chunk, decodeChunk}) {
			return nil
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case cut || chunks < int(header.ChunkCount):
		return fmt.Errorf("the file has been cut short, after %d whole chunks of 64 KiB", chunks)
	}
	return nil
}

var errDamaged = errors.New("its chunk of the file is damaged")

func decodeChunk(data []byte, e *Event, visit func()) (_ int, err error) {
	records, err := parseChunk(data)
	for _, record := range records {
		e.reset()
		e.addXML("", "", record.Event)
		if e.renameRecord("Event."); !e.Has("EventID") {
			return 0, errDamaged
		}
		e.completeWindows()
		visit()
	}
	return 0, err
}

// parseChunk gives the library only records whose checksum holds, since it trusts the counts in them.
func parseChunk(data []byte) (records []*evtx.EventRecord, err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	chunk, err := evtx.NewChunk(bytes.NewReader(data), 0)
	if err != nil || string(chunk.Header.Magic[:]) != evtx.EVTX_CHUNK_HEADER_MAGIC {
		return nil, errDamaged
	}
	end := int(binary.LittleEndian.Uint32(data[48:])) // where the free space begins
	switch {
	case chunk.Header.LastEventRecID == math.MaxUint64 || end == evtx.EVTX_CHUNK_HEADER_SIZE:
		return nil, nil
	case end < evtx.EVTX_CHUNK_HEADER_SIZE || end > len(data) || crc32.ChecksumIEEE(data[evtx.EVTX_CHUNK_HEADER_SIZE:end]) != chunk.Header.EventRecordCheckSum:
		return nil, fmt.Errorf("%w: the checksum is wrong", errDamaged)
	}
	if records, err = chunk.Parse(0); err != nil || uint64(len(records)) != chunk.Header.LastEventRecNumber-chunk.Header.FirstEventRecNumber+1 {
		return records, errDamaged
	}
	return records, nil
}

// addXML adds what the library made of an element, spelling values as Windows does. label is the element's own name.
func (e *Event) addXML(name, label string, value any) {
	switch value := value.(type) {
	case nil:
	case *ordereddict.Dict:
		e.fields = append(e.fields, field{name: name})
		for _, item := range value.Items() {
			inner := item.Key
			if inner == "Value" {
				inner, _ = value.GetString("Name")
			}
			e.addXML(e.join(name, item.Key), inner, item.Value)
		}
	case []any:
		for _, item := range value {
			e.addXML(name, label, item)
		}
	case []string:
		for _, item := range value {
			e.addXML(name, label, item)
		}
	default:
		e.fields = append(e.fields, field{name: name, value: e.spell(label, value), kind: plain})
	}
}

func (e *Event) spell(label string, value any) string {
	switch value := value.(type) {
	case string:
		if isGUID(value) && strings.HasSuffix(strings.ToLower(label), "guid") {
			return "{" + value + "}"
		}
		return strings.ToValidUTF8(value, "\ufffd")
	case []byte:
		return fmt.Sprintf("%X", value)
	case float64: // The library gives times as seconds.
		if strings.Contains(label, "Time") {
			return time.UnixMicro(int64(math.Round(value * 1e6))).UTC().Format(time.RFC3339Nano)
		}
	case uint32:
		return e.spellNumber(label, uint64(value))
	case uint64:
		return e.spellNumber(label, value)
	}
	return fmt.Sprint(value)
}

func isGUID(text string) bool { return len(text) == 36 && strings.Count(text, "-") == 4 }

// The library does not say which numbers Windows shows in hexadecimal, so they are known by name.
var (
	hexEverywhere = []string{"Keywords", "GrantedAccess", "AccessMask", "LogonId"}
	hexInSecurity = []string{"Status", "SubStatus", "FailureCode", "TicketOptions", "TicketEncryptionType", "ServiceType", "HandleId",
		"SourceHandleId", "TargetHandleId", "ProcessId", "NewProcessId", "CallerProcessId", "SourceProcessId", "TargetProcessId",
		"SubjectLogonId", "TargetLogonId", "TargetLinkedLogonId", "SessionKeyEncryptionType", "PreAuthEncryptionType"}
)

func (e *Event) spellNumber(label string, number uint64) string {
	isSecurity := func(f field) bool { return f.value == "Security" && f.name == "Event.System.Channel" }
	if slices.Contains(hexEverywhere, label) || isFailureCode(label, number) ||
		slices.Contains(hexInSecurity, label) && slices.ContainsFunc(e.fields, isSecurity) {
		return "0x" + strconv.FormatUint(number, 16)
	}
	return strconv.FormatUint(number, 10)
}

// isFailureCode recognises an HRESULT or NTSTATUS that reports a failure, by its highest bit.
func isFailureCode(label string, number uint64) bool {
	return number>>31 == 1 && (strings.HasSuffix(label, "Code") || strings.HasSuffix(label, "Result") || strings.HasSuffix(label, "Status"))
}
