"""`--explain`: what a run would fetch and reuse, found by rehearsing its start on a copy of its folder."""
