"""Guidance for an aircraft that hovers, and comes straight down."""
