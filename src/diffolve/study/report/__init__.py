"""Shows an analysis: in sentences, on a terminal, as a page, and as files for other tools."""
