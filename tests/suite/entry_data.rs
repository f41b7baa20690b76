//! Bytes at or beside a function's entry that the program reads as data.
