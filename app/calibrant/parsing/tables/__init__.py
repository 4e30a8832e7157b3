"""Tables of answers: header detection, column mapping and cell parsing."""
