"""The rules of Go: the one implementation that everything else rests on."""
