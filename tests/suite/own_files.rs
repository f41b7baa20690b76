//! What a recording does to the user's files.
