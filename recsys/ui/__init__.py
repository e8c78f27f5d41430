"""The dashboard: its router, session state, shared components and one view for each page."""
