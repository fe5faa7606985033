"""Learning from the team's verdicts which flagged turns to read first."""
