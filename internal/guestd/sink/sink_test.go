package sink

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

func TestUploadIsCountedAndReported(t *testing.T) {
	var got ecs.Event
	request := httptest.NewRequest(http.MethodPut, "http://Files.Example:80/upload", strings.NewReader("canary"))
	request.RemoteAddr = "10.10.20.11:4000"
	response := httptest.NewRecorder()
	Handler(func(event ecs.Event) { got = event }).ServeHTTP(response, request)

	if response.Code != http.StatusOK {
		t.Errorf("got the status %d", response.Code)
	}
	for field, want := range map[string]any{"url.domain": "files.example", "url.path": "/upload", "http.request.bytes": int64(6), "source.ip": "10.10.20.11"} {
		if got[field] != want {
			t.Errorf("%s = %v, want %v", field, got[field], want)
		}
	}
}
