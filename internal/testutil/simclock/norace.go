//go:build !race

package simclock

const raceDetector = false
