// Package download fetches files over HTTP for callers that check them afterwards.
package download

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// To copies what is at url to w within half an hour. It cuts off what is longer
// than limit, which then fails the caller's checksum.
func To(ctx context.Context, url string, w io.Writer, limit int64) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("downloading %s: %s", request.URL.Redacted(), response.Status)
	}
	if _, err := io.Copy(w, io.LimitReader(response.Body, limit)); err != nil {
		return fmt.Errorf("downloading %s: %w", request.URL.Redacted(), err)
	}
	return nil
}
