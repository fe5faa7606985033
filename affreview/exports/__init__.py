"""What leaves a workspace: tables for other programs, and the fix checklist for people."""
