"""The harness: sweep -> runner -> train -> scoring -> store -> leaderboard -> report."""
