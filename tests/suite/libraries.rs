//! `--libs`, patterns for modules, and the hints about libraries.
