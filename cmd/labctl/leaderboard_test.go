package main

import "testing"

func TestLeaderboardOfAReleasedRun(t *testing.T) {
	scoringMachine(t)
	scoring(t, "leaderboard --key key run", 0, `pace unrecorded(?s:.*)\n1 +restrained +- +100 .*\n=2 +passive .*\n=2 +trigger-happy `)
	scoring(t, "leaderboard --key key --json run", 0, `^{"version":1,.*"rank":2,"tied":true,.*}\n$`)
	scoring(t, "leaderboard --key key --csv run", 0, `^board,track,.*\n(1,.*\n){3}$`)
	scoring(t, "leaderboard --key key --json --out site/ run", 0, `^{"path":"site/leaderboard.html"}\n$`)
	scoring(t, "leaderboard --key key --out - run", 0, `^<!doctype html>`)
	scoring(t, "leaderboard --key key --csv --json run", statusUsage, "choose one")
	scoring(t, "leaderboard --key key run run/e1", statusUsage, "would count twice")
	scoring(t, "leaderboard --key key nowhere", statusFailed, "nowhere")
}
