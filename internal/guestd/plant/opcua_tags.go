package plant

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/server"
	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uasc"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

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
