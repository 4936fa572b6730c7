"""From a corpus to a finished model directory."""
