"""What every stage uses: errors, whole-or-nothing files, factors, random streams, versions."""
