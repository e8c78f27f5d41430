"""Start the dashboard with `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

import recsys
from recsys.ui.startup import manage_lifespan

# Streamlit would treat `pages/` as its own navigation if the router were in the same directory.
app = st.App(Path(recsys.__file__).parent / "ui" / "router.py", lifespan=manage_lifespan)
