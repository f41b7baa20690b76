//! Rows of typed columns, as text, CSV or JSON.
