"""`make bench-wide`: each module times one part of the library, and returns tables."""
