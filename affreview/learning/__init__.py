"""Learning from the team's verdicts which replies to read first."""
