"""File formats for transcripts: one module per format, with its reader and its writer."""
