"""The one model that every source becomes, and its folder format."""
