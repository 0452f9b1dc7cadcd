package search

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Doc is a document to store. Without an ID the cluster makes one up.
type Doc struct {
	Index  string
	ID     string
	Source any
}

// Append stores the documents. One whose ID is taken is left as it is, so a
// failed call can be repeated. With refresh they are searchable on return.
//
// rejected holds, by position, the documents that the cluster will never
// accept, such as those that do not fit the mapping. The rest are stored.
func (c *Client) Append(ctx context.Context, docs []Doc, refresh bool) (rejected map[int]error, err error) {
	if len(docs) == 0 {
		return nil, nil
	}
	body, err := bulkBody(docs)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Items []struct {
			Create struct {
				Status int
				Error  *cause
			}
		}
	}
	request := esapi.BulkRequest{Body: body, Refresh: fmt.Sprint(refresh), FilterPath: []string{"items.*.status", "items.*.error"}}
	if err := c.Do(ctx, request, &answer); err != nil {
		return nil, fmt.Errorf("writing to %s: %w", docs[0].Index, err)
	}
	if len(answer.Items) != len(docs) {
		return nil, fmt.Errorf("writing to %s: the cluster answered for %d of %d documents", docs[0].Index, len(answer.Items), len(docs))
	}
	rejected = map[int]error{}
	repeated := map[string]bool{}
	for i, item := range answer.Items {
		switch result := item.Create; {
		case result.Error == nil:
		case result.Status == http.StatusConflict:
			repeated[docs[i].Index] = true
		case result.Status == http.StatusBadRequest:
			rejected[i] = result.Error.withStatus(result.Status)
		default:
			return nil, fmt.Errorf("writing to %s: %w", docs[i].Index, result.Error.withStatus(result.Status))
		}
	}
	// The call that stored a repeated document may have failed before its refresh.
	for index := range repeated {
		if refresh && err == nil {
			err = c.Refresh(ctx, index)
		}
	}
	return rejected, err
}

// Put is Append for callers that want every document stored and searchable.
func (c *Client) Put(ctx context.Context, docs ...Doc) error {
	rejected, err := c.Append(ctx, docs, true)
	for i := 0; err == nil && i < len(docs); i++ {
		if rejected[i] != nil {
			err = fmt.Errorf("writing document %d to %s: %w", i+1, docs[i].Index, rejected[i])
		}
	}
	return err
}

func bulkBody(docs []Doc) (*bytes.Buffer, error) {
	type target struct {
		Index string `json:"_index"`
		ID    string `json:"_id,omitempty"`
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	for _, doc := range docs {
		encoder.Encode(map[string]target{"create": {doc.Index, doc.ID}})
		if err := encoder.Encode(doc.Source); err != nil {
			return nil, fmt.Errorf("encoding a document for %s: %w", doc.Index, err)
		}
	}
	return &body, nil
}
