//! ELF files, their functions and their names. Internal to fntrace.
