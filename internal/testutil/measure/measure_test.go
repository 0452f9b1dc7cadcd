package measure

import (
	"testing"
	"time"
)

func TestQuantilesAreByRank(t *testing.T) {
	var times Times
	for i := 20; i > 0; i-- {
		times = append(times, time.Duration(i)*time.Second)
	}
	for q, want := range map[float64]float64{0: 1, 0.5: 10, 0.95: 19, 0.96: 20, 1: 20} {
		if got := times.Quantile(q); got != want {
			t.Errorf("quantile %g is %g, want %g", q, got, want)
		}
	}
}
