package plant

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/server"
	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uasc"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// OPCUAPort is OPC UA's.
const OPCUAPort = "4840"

// tagServer has each tag as the node ns=1;s=NAME, in a folder named after the plant. It asks for no account and encrypts nothing.
type tagServer struct {
	*PLC
	server *server.Server
	nodes  []*ua.NodeID
	// clients maps the address that the library sees a connection come from to the client's.
	clients sync.Map
}

// ServeOPCUA serves the plant's tags until ctx ends.
func (p *PLC) ServeOPCUA(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	inner := free.Addr().(*net.TCPAddr)
	s := &tagServer{PLC: p}
	s.server = server.New(server.EndPoint("127.0.0.1", inner.Port), server.ServerName(p.Name), server.SetLogger(anyURL{s}),
		server.EnableSecurity("None", ua.MessageSecurityModeNone), server.EnableAuthMode(ua.UserTokenTypeAnonymous))
	s.addNodes()
	s.server.RegisterHandler(id.WriteRequest_Encoding_DefaultBinary, s.write)
	s.server.RegisterHandler(id.TranslateBrowsePathsToNodeIDsRequest_Encoding_DefaultBinary, s.translate)
	free.Close()
	if err := s.server.Start(ctx); err != nil {
		return fmt.Errorf("serving OPC UA: %w", err)
	}
	defer s.server.Close()
	go s.notify(ctx)
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go s.admit(conn, inner.String())
	}
}

// admit hands a connection to the library once it has said hello. The library
// waits for that before it accepts another, and stops for good after a reset, so a port scan would end it.
func (s *tagServer) admit(conn net.Conn, inner string) {
	defer conn.Close()
	const header, longest = 8, 8 << 10
	hello := make([]byte, longest)
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute)) // If it is closed, the read says so.
	_, err := io.ReadFull(conn, hello[:header])
	size := binary.LittleEndian.Uint32(hello[4:])
	if err != nil || string(hello[:4]) != "HELF" || size < header || size > longest {
		return
	}
	if _, err := io.ReadFull(conn, hello[header:size]); err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		return
	}
	out, err := net.Dial("tcp", inner)
	if err != nil {
		return
	}
	defer out.Close()
	s.clients.Store(out.LocalAddr().String(), conn.RemoteAddr().String())
	defer s.clients.Delete(out.LocalAddr().String())
	go func() {
		_, _ = io.Copy(out, io.MultiReader(bytes.NewReader(hello[:size]), conn))
		_ = out.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, out)
}

// anyURL lets a client use any name or tunnel for the server. The library offers a session only at the URL that
// it was given, and shows a request beforehand only to its logger, on the goroutine that then answers.
type anyURL struct{ *tagServer }

func (l anyURL) Debug(_ string, args ...any) {
	for _, arg := range args {
		switch request := arg.(type) {
		case *ua.CreateSessionRequest:
			l.server.Endpoints()[0].EndpointURL = request.EndpointURL
		case *ua.GetEndpointsRequest:
			l.server.Endpoints()[0].EndpointURL = request.EndpointURL
		}
	}
}

func (anyURL) Info(string, ...any)  {}
func (anyURL) Warn(string, ...any)  {}
func (anyURL) Error(string, ...any) {}

func (s *tagServer) addNodes() {
	space := server.NewNodeNameSpace(s.server, "urn:labctl:plant")
	name := func(node *server.Node, text string) {
		_ = node.SetAttribute(ua.AttributeIDBrowseName, server.DataValueFromValue(&ua.QualifiedName{NamespaceIndex: space.ID(), Name: text})) // It cannot fail.
		node.SetDisplayName(text, "")
	}
	name(space.Objects(), s.Name)
	s.server.Node(server.ObjectsFolder).AddRef(space.Objects(), server.RefTypeIDOrganizes, true)
	for i, tag := range s.Tags {
		kind, access := uint32(id.Double), ua.AccessLevelTypeCurrentRead
		if tag.Switch {
			kind = id.Boolean
		}
		if tag.Writable {
			access |= ua.AccessLevelTypeCurrentWrite
		}
		node := server.NewNode(ua.NewStringNodeID(space.ID(), tag.Name), server.Attributes{
			ua.AttributeIDNodeClass:       server.DataValueFromValue(int32(ua.NodeClassVariable)),
			ua.AttributeIDDataType:        server.DataValueFromValue(ua.NewNumericNodeID(0, kind)),
			ua.AttributeIDValueRank:       server.DataValueFromValue(int32(-1)),
			ua.AttributeIDAccessLevel:     server.DataValueFromValue(byte(access)),
			ua.AttributeIDUserAccessLevel: server.DataValueFromValue(byte(access)),
		}, nil, func() *ua.DataValue {
			if tag.Switch {
				return server.DataValueFromValue(s.snapshot()[i] != 0)
			}
			return server.DataValueFromValue(s.snapshot()[i])
		})
		name(node, tag.Name)
		node.SetDescription(tag.Unit, "")
		space.Objects().AddRef(space.AddNode(node), server.RefTypeIDHasComponent, true)
		s.nodes = append(s.nodes, node.ID())
	}
}

func (s *tagServer) snapshot() []float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}

// notify tells subscribers of each change.
func (s *tagServer) notify(ctx context.Context) {
	for last := s.snapshot(); ctx.Err() == nil; pause(ctx, tick) {
		now := s.snapshot()
		for i, node := range s.nodes {
			if now[i] != last[i] {
				s.server.ChangeNotification(node)
			}
		}
		last = now
	}
}

func answerTo(request ua.Request) *ua.ResponseHeader {
	return &ua.ResponseHeader{
		Timestamp: time.Now(), RequestHandle: request.Header().RequestHandle,
		ServiceDiagnostics: &ua.DiagnosticInfo{}, AdditionalHeader: ua.NewExtensionObject(nil),
	}
}

// translate finds nodes by their paths of names, which the library does not.
func (s *tagServer) translate(_ *uasc.SecureChannel, request ua.Request, _ uint32) (ua.Response, error) {
	paths, ok := request.(*ua.TranslateBrowsePathsToNodeIDsRequest)
	if !ok {
		return nil, ua.StatusBadRequestTypeInvalid
	}
	response := &ua.TranslateBrowsePathsToNodeIDsResponse{ResponseHeader: answerTo(request)}
	for _, path := range paths.BrowsePaths {
		node, result := path.StartingNode, &ua.BrowsePathResult{StatusCode: ua.StatusBadNoMatch}
		for _, element := range path.RelativePath.Elements {
			if node != nil {
				node = s.child(node, element.TargetName)
			}
		}
		if node != nil {
			result = &ua.BrowsePathResult{Targets: []*ua.BrowsePathTarget{{TargetID: ua.NewExpandedNodeID(node, "", 0), RemainingPathIndex: math.MaxUint32}}}
		}
		response.Results = append(response.Results, result)
	}
	return response, nil
}

func (s *tagServer) child(parent *ua.NodeID, name *ua.QualifiedName) *ua.NodeID {
	space, err := s.server.Namespace(int(parent.Namespace()))
	if err != nil {
		return nil
	}
	for _, reference := range space.Browse(&ua.BrowseDescription{NodeID: parent, ReferenceTypeID: ua.NewTwoByteNodeID(0)}).References {
		if *reference.BrowseName == *name {
			return reference.NodeID.NodeID
		}
	}
	return nil
}

// write takes the place of the library's service, which would let a client change any node and tell nobody who did.
func (s *tagServer) write(channel *uasc.SecureChannel, request ua.Request, _ uint32) (ua.Response, error) {
	writes, ok := request.(*ua.WriteRequest)
	if !ok {
		return nil, ua.StatusBadRequestTypeInvalid
	}
	response := &ua.WriteResponse{ResponseHeader: answerTo(request)}
	client, _ := s.clients.Load(channel.RemoteAddr().String())
	for _, write := range writes.NodesToWrite {
		event := ecs.New(time.Now(), "opcua", "network", "opcua_write")
		event["opcua.node"], event["opcua.unsafe"] = write.NodeID.String(), false
		status := s.set(write, event)
		event.Source(fmt.Sprint(client))
		event.Succeeded(status == ua.StatusOK)
		s.report(event)
		response.Results = append(response.Results, status)
	}
	return response, nil
}

// set takes a number of any type, since few clients ask for a node's.
func (s *tagServer) set(write *ua.WriteValue, event ecs.Event) ua.StatusCode {
	i := slices.IndexFunc(s.nodes, func(node *ua.NodeID) bool { return node.String() == write.NodeID.String() })
	if i < 0 && s.server.Node(write.NodeID) == nil {
		return ua.StatusBadNodeIDUnknown
	}
	if i < 0 || write.AttributeID != ua.AttributeIDValue {
		return ua.StatusBadNotWritable
	}
	tag := &s.Tags[i]
	event["plant.tag"] = tag.Name
	var given reflect.Value
	if write.Value != nil && write.Value.Value != nil {
		given = reflect.ValueOf(write.Value.Value.Value())
	}
	var value float64
	switch {
	case given.Kind() == reflect.Bool && tag.Switch:
		value = number(given.Bool())
	case !tag.Switch && (given.CanInt() || given.CanUint() || given.CanFloat()):
		value = given.Convert(reflect.TypeFor[float64]()).Float()
	default:
		return ua.StatusBadTypeMismatch
	}
	s.about(i, event, value)["opcua.unsafe"] = beyondSafe(tag, value)
	if !tag.Writable {
		return ua.StatusBadNotWritable
	}
	if !tag.Limits.Holds(value) {
		return ua.StatusBadOutOfRange
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[i] = value
	return ua.StatusOK
}
