"""The Streamlit dashboard. It knows the collector only through the HTTP API."""
