"""A folder of its own, since Streamlit puts its script's folder on the import path."""
