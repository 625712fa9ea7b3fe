"""Named metrics, sections and sets, and packing what they need into passes."""
