"""Lays a graph out as a program for the core's interpreter."""
